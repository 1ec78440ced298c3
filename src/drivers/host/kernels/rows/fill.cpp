#include "drivers/host/kernels/rows/casts.h"
#include "drivers/host/kernels/rows/rows.h"

namespace keel::host {
namespace {

class Fill final : public Kernel {
 public:
  explicit Fill(const Node& node)
      : x_(node.matrix("x", 0)),
        mask_(node.simd(), node["mask"].stretched(dims(node["y"].layout.type)), 0),
        y_(node.matrix("y", 0)),
        values_(repeated(node.simd(), node.attrs().real("value"), y_.dtype(), y_.columns())),
        grid_(1, y_.columns(), Grid::kCheap) {}

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t phase) const override { return grid_.tiles(phase); }

  void run(const Frame& frame, Tile tile) const override {
    grid_.for_each_chunk(tile.index, [&](Span span) {
      if (!mask_) return y_.write_bytes(frame, span, values_.data());
      Chunk<uint8_t> mask;
      Chunk<std::byte[8]> kept;
      select(dtype_size(y_.dtype()), mask_.read_bytes(frame, span, mask.data()), values_.data(),
             x_.read_bytes(frame, span, kept.data()), kept.data(), span.count);
      y_.write_bytes(frame, span, kept.data());
    });
  }

 private:
  Matrix x_;
  Matrix mask_;
  Matrix y_;
  std::vector<std::byte> values_;
  Grid grid_;
};

}  // namespace

std::unique_ptr<Kernel> make_fill(const Node& node) { return std::make_unique<Fill>(node); }

}  // namespace keel::host
