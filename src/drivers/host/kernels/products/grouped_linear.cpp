#include "base/error.h"
#include "drivers/host/kernels/products/product_kernel.h"

namespace keel::host {
namespace {

// Each expert's rows are a band. So are those before the first and after the last, which are filled with zeros.
// Phase 0 reads the offsets, phase 1 converts x, and phase 2 is the bands.
class GroupedLinear final : public ProductKernel {
 public:
  explicit GroupedLinear(const ProjectionNodes& nodes)
      : ProductKernel({&nodes, 1}, nodes.linear["x"], nodes.linear["x"].size(0)),
        lanes_(nodes.linear.lanes()),
        offsets_(nodes.linear.list("offsets")),
        starts_(reserve<Start>(offsets_.rows() + 2)) {}

  [[nodiscard]] int64_t tiles(const Frame& frame, int64_t phase) const override {
    if (phase == 0) return 1;
    if (phase == 1) return begin(frame);
    return phase == 2 ? starts_.in(frame)[band_count()].tile : kNoMorePhases;
  }

  void run(const Frame& frame, Tile tile) const override {
    if (tile.phase == 0) return find_bands(frame);
    if (tile.phase == 1) return convert(frame, tile.index);
    const std::span starts(starts_.in(frame), band_count() + 1);
    const int64_t band = std::ranges::upper_bound(starts, tile.index, {}, &Start::tile) - starts.begin() - 1;
    const int64_t row = starts[band].row;
    const int64_t rows = starts[band + 1].row - row;
    const int64_t index = tile.index - starts[band].tile;
    if (is_expert(band)) {
      return multiply(frame, tile.lane, outputs_[0], {band - 1, row, row, rows}, tiling(outputs_[0], rows, lanes_),
                      index);
    }
    static constexpr std::array<float, kChunk> kZeros{};
    zero_grid(rows).for_each_chunk(
        index, [&](Span span) { outputs_[0].y.write(frame, {row + span.row, span.first, span.count}, kZeros.data()); });
  }

 private:
  struct Start {
    int64_t row;
    int64_t tile;
  };

  [[nodiscard]] int64_t band_count() const { return offsets_.rows() + 1; }
  [[nodiscard]] bool is_expert(int64_t band) const { return band > 0 && band < band_count() - 1; }
  [[nodiscard]] Grid zero_grid(int64_t rows) const { return {rows, outputs_[0].y.columns(), Grid::kCheap}; }

  void find_bands(const Frame& frame) const {
    const int64_t all_rows = outputs_[0].y.rows();
    Start* const starts = starts_.in(frame);
    starts[0] = {};
    for (int64_t band = 0; band < band_count(); ++band) {
      const int64_t end = band < offsets_.rows() ? offsets_.integer(frame, band) : all_rows;
      if (end < starts[band].row || end > all_rows) {
        fail(KEEL_OUT_OF_RANGE, "'offsets': expected entry {} to be from {} to {}, got {}", band, starts[band].row,
             all_rows, end);
      }
      const int64_t rows = end - starts[band].row;
      const int64_t tiles = is_expert(band) ? tiling(outputs_[0], rows, lanes_).count : zero_grid(rows).tiles();
      starts[band + 1] = {end, starts[band].tile + tiles};
    }
  }

  int32_t lanes_;
  Matrix offsets_;
  Scratch<Start> starts_;
};

}  // namespace

std::unique_ptr<Kernel> make_grouped_linear(const Node& node) {
  return std::make_unique<GroupedLinear>(ProjectionNodes{node});
}

}  // namespace keel::host
