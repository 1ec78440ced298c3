#include "drivers/host/kernels/products/product_kernel.h"

namespace keel::host {
namespace {

// The projections of one input, whose tiles follow one another.
class Linear final : public ProductKernel {
 public:
  Linear(std::span<const ProjectionNodes> projections, int64_t rows)
      : ProductKernel(projections, projections[0].linear["x"], rows), rows_(rows) {
    for (const Output& output : outputs_) tile_count_ += tilings_.emplace_back(tiling(output, rows)).count;
  }

  [[nodiscard]] int64_t tiles(const Frame& frame, int64_t phase) const override {
    if (tile_count_ == 0 || phase > 1) return kNoMorePhases;
    return phase == 0 ? conversion_tiles(frame) : tile_count_;
  }

  void run(const Frame& frame, Tile tile) const override {
    if (tile.phase == 0) return convert(frame, tile.index);
    size_t output = 0;
    while (tile.index >= tilings_[output].count) tile.index -= tilings_[output++].count;
    multiply(frame, tile.lane, outputs_[output], {.rows = rows_}, tilings_[output], tile.index);
  }

 private:
  int64_t rows_;
  int64_t tile_count_ = 0;
  std::vector<Tiling> tilings_;
};

}  // namespace

std::unique_ptr<Kernel> make_linear(std::span<const ProjectionNodes> projections) {
  return std::make_unique<Linear>(projections, projections[0].linear.matrix("x", -1).rows());
}

}  // namespace keel::host
