#include "drivers/host/kernels/products/product_kernel.h"

namespace keel::host {
namespace {

// What starting a product costs, and the least that is worth a tile, in multiplications.
constexpr int64_t kProductOverhead = 10'000;
constexpr int64_t kSmallTile = 1'000'000;

Type batch_of(const Operand& operand) {
  return make_type(KEEL_U8, dims(operand.layout.type).first(operand.rank() - 2));
}

// Its offsets say which of an operand's matrices each of y's is made from.
Axes matrix_numbers(const Operand& operand, const Type& batch) {
  return {broadcast(dense_layout(batch_of(operand)), dims(batch)), 0, batch.rank};
}

// Each matrix of y is a band, unless one matrix of b serves all: then all of a is one.
class Matmul final : public ProductKernel {
 public:
  Matmul(const ProjectionNodes& nodes, int64_t band_rows)
      : ProductKernel({&nodes, 1}, nodes.linear["a"], band_rows),
        band_rows_(band_rows),
        tiling_(tiling(outputs_[0], band_rows,
                       divide_up(nodes.linear.lanes() * band_rows, std::max<int64_t>(outputs_[0].y.rows(), 1)))),
        a_numbers_(matrix_numbers(nodes.linear["a"], batch_of(nodes.linear["y"]))),
        b_numbers_(matrix_numbers(nodes.linear["b"], batch_of(nodes.linear["y"]))) {
    if (tiling_.count == 0) return;
    pieces_ = outputs_[0].y.rows() / band_rows * tiling_.count;
    const int64_t multiplies =
        checked_product({tiling_.rows, tiling_.panels * kWidestPanel, nodes.linear["a"].size(-1)});
    tile_pieces_ = multiplies < kSmallTile ? divide_up(kSmallTile, multiplies + kProductOverhead) : 1;
    // A few small tiles are better shared than joined.
    tile_pieces_ = std::min(tile_pieces_, divide_up(pieces_ + 1, 4 * nodes.linear.lanes()));
  }

  [[nodiscard]] int64_t tiles(const Frame& frame, int64_t phase) const override {
    if (pieces_ == 0 || phase > 1) return kNoMorePhases;
    return phase == 0 ? begin(frame) : divide_up(pieces_, tile_pieces_);
  }

  void run(const Frame& frame, Tile tile) const override {
    if (tile.phase == 0) return convert(frame, tile.index);
    for (int64_t i = tile.index * tile_pieces_; i < std::min((tile.index + 1) * tile_pieces_, pieces_); ++i) {
      const int64_t number = i / tiling_.count;
      const Band band{b_numbers_.offset(number), a_numbers_.offset(number) * band_rows_, number * band_rows_,
                      band_rows_};
      multiply(frame, tile.lane, outputs_[0], band, tiling_, i % tiling_.count);
    }
  }

 private:
  int64_t band_rows_;
  Tiling tiling_;
  Axes a_numbers_;
  Axes b_numbers_;
  int64_t pieces_ = 0;
  int64_t tile_pieces_ = 1;
};

}  // namespace

std::unique_ptr<Kernel> make_matmul(const Node& node) {
  const bool one_b = element_count(batch_of(node["b"])) == 1;
  return std::make_unique<Matmul>(ProjectionNodes{node}, one_b ? node.matrix("a", -1).rows() : node["a"].size(-2));
}

}  // namespace keel::host
