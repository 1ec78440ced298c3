#include <cmath>
#include <numeric>

#include "drivers/host/kernels/rows/rows.h"

namespace keel::host {
namespace {

Matrix rows_along_axis(const Node& node, const char* port) {
  const Operand operand = node[port];
  std::vector<int64_t> order(operand.rank());
  std::iota(order.begin(), order.end(), 0);
  const auto axis = order.begin() + resolve_axis(node.attrs().integer("axis"), operand.rank());
  std::rotate(axis, axis + 1, order.end());
  return {node.simd(), operand.viewed({permute(operand.layout, order)}), -1};
}

class Softmax final : public Kernel {
 public:
  explicit Softmax(const Node& node)
      : simd_(node.simd()),
        log_(node.attrs().integer("log") != 0),
        x_(rows_along_axis(node, "x")),
        y_(rows_along_axis(node, "y")),
        grid_(Grid::of_whole_rows(x_.columns() > 0 ? x_.rows() : 0, x_.columns(), 2 * Grid::kCostly)),
        values_(reserve<float>(x_.rows() > 0 ? x_.columns() : 0, node.lanes())) {}

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t phase) const override { return grid_.tiles(phase); }

  void run(const Frame& frame, Tile tile) const override {
    float* const spare = values_.in(frame, tile.lane);
    grid_.for_each_span(tile.index, [&](Span row) {
      const float* const x = x_.read(frame, row, spare);
      float* const y = y_.target(frame, row, spare);
      const float largest = simd_.maximum(x, row.count);
      const float shift = largest == -INFINITY ? 0 : largest;
      double sum = 0;
      for_each_chunk(row, [&](Span span) {
        Chunk<> discarded;
        sum += simd_.exp_sum(x + span.first, shift, log_ ? discarded.data() : y + span.first, span.count);
      });
      if (sum == 0) sum = 1;  // Everything is masked, and stays so.
      if (log_) {
        simd_.affine({.shift = shift, .correction = static_cast<float>(std::log(sum))}, x, y, row.count);
      } else {
        simd_.affine({.scale = static_cast<float>(1 / sum)}, y, y, row.count);
      }
      y_.write(frame, row, y);
    });
  }

 private:
  const Simd& simd_;
  bool log_;
  Matrix x_;
  Matrix y_;
  Grid grid_;
  Scratch<float> values_;
};

}  // namespace

std::unique_ptr<Kernel> make_softmax(const Node& node) { return std::make_unique<Softmax>(node); }

}  // namespace keel::host
