#include "drivers/host/kernels/products/product_kernel.h"

namespace keel::host {
namespace {

// The projections of one input. Their tiles differ in size, so each lane's range has the same share of each if it can.
class Linear final : public ProductKernel {
 public:
  Linear(std::span<const ProjectionNodes> projections, int64_t rows)
      : ProductKernel(projections, projections[0].linear["x"], rows), rows_(rows) {
    const int32_t lanes = projections[0].linear.lanes();
    for (const Output& output : outputs_) tile_count_ += tilings_.emplace_back(tiling(output, rows, lanes)).count;
    if (std::ranges::all_of(tilings_, [&](const Tiling& one) { return one.count % lanes == 0; })) shares_ = lanes;
  }

  [[nodiscard]] int64_t tiles(const Frame& frame, int64_t phase) const override {
    if (tile_count_ == 0 || phase > 1) return kNoMorePhases;
    return phase == 0 ? begin(frame) : tile_count_;
  }

  void run(const Frame& frame, Tile tile) const override {
    if (tile.phase == 0) return convert(frame, tile.index);
    const int64_t share = tile.index / (tile_count_ / shares_);
    int64_t index = tile.index % (tile_count_ / shares_);
    size_t output = 0;
    while (index >= tilings_[output].count / shares_) index -= tilings_[output++].count / shares_;
    const Tiling& tiling = tilings_[output];
    multiply(frame, tile.lane, outputs_[output], {.rows = rows_}, tiling, share * (tiling.count / shares_) + index);
  }

 private:
  int64_t rows_;
  int64_t tile_count_ = 0;
  int64_t shares_ = 1;
  std::vector<Tiling> tilings_;
};

}  // namespace

std::unique_ptr<Kernel> make_linear(std::span<const ProjectionNodes> projections) {
  return std::make_unique<Linear>(projections, projections[0].linear.matrix("x", -1).rows());
}

}  // namespace keel::host
