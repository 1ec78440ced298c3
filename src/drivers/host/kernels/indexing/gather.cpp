#include <optional>

#include "base/error.h"
#include "drivers/host/caches.h"
#include "drivers/host/kernels/indexing/indexing.h"
#include "drivers/host/kernels/indexing/listed_copies.h"
#include "drivers/host/panels.h"

namespace keel::host {
namespace {

// A row of y is (batch, the axes of x before the indexed one, index), and its columns are the axes after.
class Gather final : public Kernel {
 public:
  explicit Gather(const Node& node) : indexing_(indexing_of(node.simd())), reach_(reach_for(node, node["y"])) {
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
    grid_ = Grid(y_.rows(), y_.columns(), packed_ ? Grid::kCostly : Grid::kCheap / 2);
  }

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t phase) const override { return grid_.tiles(phase); }

  void run(const Frame& frame, Tile tile) const override {
    // Rows come in order, so counting saves dividing.
    Place place;
    std::optional<ListedCopies> listed;
    const int64_t size = dtype_size(y_.dtype());
    const bool is_dense = !packed_ && x_.has_dense_rows() && y_.has_dense_rows();
    grid_.for_each_span(tile.index, [&](Span span) {
      if (place.row + 1 == span.row && place.column + 1 < index_.columns()) {
        ++place.row;
        ++place.column;
      } else {
        place = place_of(span.row);
      }
      const int64_t index = index_.integer(frame, place.batch, place.column);
      if (index < -choices_ || index >= choices_) {
        fail(KEEL_OUT_OF_RANGE, "'index': expected one of the {} on the axis, got {}", choices_, index);
      }
      const Span source{place.outer * choices_ + (index < 0 ? index + choices_ : index), span.first, span.count};
      if (!is_dense) return copy(frame, source, span.row);
      if (!listed) listed.emplace(indexing_, span.count * size, reach_);  // A tile's spans are of one length.
      listed->add(x_.row(frame, source.row) + span.first * size, y_.row(frame, span.row) + span.first * size);
    });
  }

 private:
  // A row of y, and where its index is.
  struct Place {
    int64_t row = -2;
    int64_t outer = 0;
    int64_t batch = 0;
    int64_t column = 0;
  };

  [[nodiscard]] Place place_of(int64_t row) const {
    const int64_t outer = row / index_.columns();
    return {row, outer, outer / per_batch_, row % index_.columns()};
  }

  void copy(const Frame& frame, Span source, int64_t row) const {
    if (packed_) {
      for_each_chunk(source, [&](Span part) {
        Chunk<> elements;
        packed_->unpack(part, elements.data());
        y_.write_bytes(frame, {row, part.first, part.count}, elements.data());
      });
    } else {
      copy_span(frame, x_, source, y_, row);
    }
  }

  const Indexing& indexing_;
  Reach reach_;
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
