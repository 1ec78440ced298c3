#include "base/error.h"
#include "drivers/host/kernels/indexing/indexing.h"
#include "drivers/host/panels.h"

namespace keel::host {
namespace {

// A row of y is (batch, the axes of x before the indexed one, index), and its columns are the axes after.
class Gather final : public Kernel {
 public:
  explicit Gather(const Node& node) {
    const Operand x = node["x"];
    const int32_t axis = resolve_axis(node.attrs().integer("axis"), x.rank());
    const auto batch = static_cast<int32_t>(node.attrs().integer("batch_dims"));
    packed_ = node.attrs().integer("axis") == 0 && x.rank() == 2 ? node.packed("x") : nullptr;
    x_ = node.matrix("x", axis + 1);
    index_ = node.matrix("index", batch);
    y_ = node.matrix("y", axis + node["index"].rank() - batch);
    choices_ = x.size(axis);
    per_batch_ = product(dims(x.layout.type).subspan(batch, axis - batch));
    // Each element of a packed row is on a cache line of its own.
    grid_ = Grid(y_.rows(), y_.columns(), packed_ ? Grid::kCostly : Grid::kCheap);
  }

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t phase) const override { return grid_.tiles(phase); }

  void run(const Frame& frame, Tile tile) const override {
    grid_.for_each_chunk(tile.index, [&](Span span) {
      const int64_t outer = span.row / index_.columns();
      const int64_t index = index_.integer(frame, outer / per_batch_, span.row % index_.columns());
      if (index < -choices_ || index >= choices_) {
        fail(KEEL_OUT_OF_RANGE, "'index': expected one of the {} on the axis, got {}", choices_, index);
      }
      const Span source{outer * choices_ + (index < 0 ? index + choices_ : index), span.first, span.count};
      if (!packed_) return copy_span(frame, x_, source, y_, span.row);
      Chunk<> elements;
      packed_->unpack(source, elements.data());
      y_.write_bytes(frame, span, elements.data());
    });
  }

 private:
  const PackedWeight* packed_;
  Matrix x_;
  Matrix index_;
  Matrix y_;
  int64_t choices_;
  int64_t per_batch_;
  Grid grid_;
};

}  // namespace

std::unique_ptr<Kernel> make_gather(const Node& node) { return std::make_unique<Gather>(node); }

}  // namespace keel::host
