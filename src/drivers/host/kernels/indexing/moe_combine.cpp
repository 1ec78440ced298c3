#include "base/error.h"
#include "drivers/host/kernels/indexing/indexing.h"
#include "drivers/host/simd/indexing.h"

namespace keel::host {
namespace {

class MoeCombine final : public Kernel {
 public:
  explicit MoeCombine(const Node& node)
      : indexing_(indexing_of(node.simd())),
        x_(node.matrix("x", 1)),
        inverse_(node.matrix("inverse", 1)),
        weights_(node.matrix("weights", 1)),
        y_(node.matrix("y", 1)),
        grid_(y_.rows(), y_.columns(), round_up(divide_up(2 * Grid::kCheap, inverse_.columns() + 1), kChunk)) {}

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t phase) const override { return grid_.tiles(phase); }

  void run(const Frame& frame, Tile tile) const override {
    grid_.for_each_chunk(tile.index, [&](Span span) { combine(frame, span); });
  }

 private:
  static constexpr int64_t kBatch = 8;

  void combine(const Frame& frame, Span span) const {
    Chunk<> spare;
    Chunk<> widened[kBatch];
    float* const y = y_.target(frame, span, spare.data());
    for (int64_t first = 0; first == 0 || first < inverse_.columns(); first += kBatch) {
      const int64_t count = std::min(kBatch, inverse_.columns() - first);
      float weights[kBatch];
      const float* rows[kBatch];
      if (count > 0) weights_.copy_out(frame, {span.row, first, count}, weights);
      int64_t kept = 0;
      for (int64_t i = 0; i < count; ++i) {
        const int64_t row = inverse_.integer(frame, span.row, first + i);
        if (row == -1) continue;
        if (row < 0 || row >= x_.rows()) {
          fail(KEEL_OUT_OF_RANGE, "'inverse': expected -1 or one of the {} rows of 'x', got {} for token {}", x_.rows(),
               row, span.row);
        }
        rows[kept] = x_.read(frame, {row, span.first, span.count}, widened[kept].data());
        weights[kept++] = weights[i];
      }
      indexing_.weighted_sum(rows, weights, kept, first > 0, y, span.count);
    }
    y_.write(frame, span, y);
  }

  const Indexing& indexing_;
  Matrix x_;
  Matrix inverse_;
  Matrix weights_;
  Matrix y_;
  Grid grid_;
};

}  // namespace

std::unique_ptr<Kernel> make_moe_combine(const Node& node) { return std::make_unique<MoeCombine>(node); }

}  // namespace keel::host
