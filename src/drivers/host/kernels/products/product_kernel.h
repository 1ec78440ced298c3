// What linear, grouped_linear and matmul share.
#pragma once

#include "drivers/host/kernels/products/patch.h"
#include "drivers/host/kernels/products/products.h"
#include "drivers/host/kernels/products/weights.h"

namespace keel::host {

// Rows that one matrix of the weights multiplies.
struct Band {
  int64_t matrix;
  int64_t x_row;
  int64_t y_row;
  int64_t rows;
};

// How a band is cut up. Its tiles go down a group of row blocks first, so that a thread fetches each block of weights
// once for them all, then across, and then on to the next group.
struct Tiling {
  struct Place {
    int64_t row_block;
    int64_t column_block;
    bool is_first;  // Of the tiles in its group that have its weights.
  };

  [[nodiscard]] Place place_of(int64_t tile) const {
    if (row_blocks == 1) return {0, tile, true};
    const int64_t across = count / row_blocks;
    const int64_t top = group > 0 ? tile / (group * across) * group : 0;
    const int64_t height = group > 0 ? std::min(group, row_blocks - top) : row_blocks;
    const int64_t within = tile - top * across;
    return {top + within % height, within / height, within % height == 0};
  }

  // For all the rows at once. Memory then limits each lane, so they should all have as much to read.
  static Tiling even(int64_t rows, int64_t panels, int64_t least_count, int64_t lanes) {
    const int64_t count = std::min(round_up(least_count, lanes), panels);
    return {.rows = rows, .panels = divide_up(panels, count), .row_blocks = 1, .count = count, .is_even = true};
  }

  int64_t rows = 1;
  int64_t panels = 1;
  int64_t row_blocks = 0;
  int64_t count = 0;
  int64_t group = 0;     // In row blocks. 0 is all of them.
  bool is_even = false;  // There is one row block, and its tiles differ by a panel at most. `panels` is the most.
};

// Phase 0 converts x, if the products cannot read it where it is. Phase 1 is the subclass's.
class ProductKernel : public Kernel {
 protected:
  // x·weightᵀ + bias + residual.
  struct Layer {
    Weights weights;
    Matrix bias;
    Matrix residual;
    size_t inputs;  // Which form of x it reads.
  };
  // activation(layer)·up.
  struct Output {
    Matrix y;
    Layer layer;
    std::optional<Activation> activation;
    std::optional<Layer> up;
  };

  // All projections read the same `x`, whose bands have `band_rows` rows or lie within such.
  ProductKernel(std::span<const ProjectionNodes> projections, const Operand& x, int64_t band_rows);

  // Readies the scratch for a run, and gives the number of tiles that convert x.
  [[nodiscard]] int64_t begin(const Frame& frame) const;
  void convert(const Frame& frame, int64_t tile) const;

  // `lanes` is how many should have a share of this band.
  [[nodiscard]] Tiling tiling(const Output& output, int64_t rows, int64_t lanes) const;
  void multiply(const Frame& frame, int32_t lane, const Output& output, Band band, const Tiling& tiling,
                int64_t tile) const;

  std::vector<Output> outputs_;

 private:
  // A tile among those that have the same weights.
  struct Reuse {
    bool fetches;  // It is the one that asks memory for weights.
    bool is_shared;
  };

  [[nodiscard]] Tiling tiling_of_codes(const Output& output, int64_t rows, int64_t lanes) const;
  [[nodiscard]] Tiling tiling_of_pieces(int64_t rows, int64_t panels, int64_t layers, int64_t lanes) const;
  Layer make_layer(const Node& node, const Operand& x, int64_t band_rows);
  // `y`, unless it is null, is what the patch goes to next.
  void compute(const Frame& frame, int32_t lane, const Layer& layer, const std::optional<Activation>& activation,
               Band band, const Patch& patch, Reuse reuse, const Matrix* y) const;

  const Simd& simd_;
  const Products& products_;
  int64_t depth_;
  int32_t spare_lanes_ = 0;
  std::vector<Inputs> inputs_;
  Scratch<float> sums_;
  Scratch<float> spare_;
};

}  // namespace keel::host
