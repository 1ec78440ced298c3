#include <numeric>
#include <utility>

#include "base/error.h"
#include "drivers/host/kernels/products/inputs.h"
#include "drivers/host/kernels/products/patch.h"
#include "drivers/host/kernels/products/products.h"

namespace keel::host {
namespace {

constexpr int64_t kSparseTileMultiplies = 3'000'000;
constexpr int64_t kMostSparseRows = 16 * kStripRows;
// Products of two i8s sum exactly in f32 for up to 1,024 terms.
constexpr int64_t kPieceDepth = 8 * kSumRun;

// The blocks of a block row, side by side, are a dense matrix. Pieces of it become panels, and each row of a panel
// comes with the column of x that it multiplies. Phase 0 widens x, and phase 1 is the products.
class LinearSparse final : public Kernel {
 public:
  explicit LinearSparse(const Node& node)
      : simd_(node.simd()),
        products_(products_of(simd_)),
        strided_(strided_products_of(simd_)),
        x_(node.matrix("x", -1)),
        values_(node.matrix("values", 1)),
        block_cols_(node.list("block_cols")),
        row_offsets_(node.list("row_offsets")),
        bias_(node.matrix("bias", 0)),
        weight_scale_(node.matrix("weight_scale", 0)),
        x_scale_(row_scales(simd_, node["x"], node["x_scale"])),
        y_(node.matrix("y", -1)),
        inputs_(simd_, node["x"], {}, {}, x_.rows()),
        block_rows_(node["values"].size(1)),
        block_depth_(node["values"].size(2)),
        block_panels_(divide_up(block_rows_, simd_.panel)),
        blocks_ahead_(divide_up(1024, values_.columns())),
        strips_((row_offsets_.rows() - 1) * block_panels_) {
    inputs_.scratch = reserve<std::byte>(inputs_.scratch_bytes());
    // Tiles suit the average block row. A dense one among sparse ones makes its own tiles longer.
    const int64_t depth = values_.rows() * block_depth_ / std::max<int64_t>(row_offsets_.rows() - 1, 1);
    const int64_t rows = std::max<int64_t>(kSparseTileMultiplies / simd_.panel / (depth + kSumRun), 1);
    tile_rows_ = std::min(round_up(rows, kStripRows), kMostSparseRows);
    // Making a panel costs about as much as using it on a strip or two.
    tile_strips_ = std::clamp<int64_t>(rows / (std::min(x_.rows(), tile_rows_) + 2 * kStripRows), 1,
                                       divide_up(strips_ + 1, 4 * node.lanes()));
    sums_ = reserve<float>(tile_rows_ * simd_.panel, node.lanes());
    totals_ = reserve<double>(is_exact() ? tile_rows_ * simd_.panel : 0, node.lanes());
  }

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t phase) const override {
    if (phase > 1 || strips_ == 0) return kNoMorePhases;
    return phase == 0 ? inputs_.tiles() : divide_up(x_.rows(), tile_rows_) * divide_up(strips_, tile_strips_);
  }

  // Tiles go across first, so that their rows of x stay in cache.
  void run(const Frame& frame, Tile tile) const override {
    if (tile.phase == 0) return inputs_.convert(frame, tile.index);
    const int64_t across = divide_up(strips_, tile_strips_);
    const int64_t row = tile.index / across * tile_rows_;
    const Rows x = inputs_.rows(frame, row, std::min(tile_rows_, x_.rows() - row));
    const int64_t first = tile.index % across * tile_strips_;
    for (int64_t strip = first; strip < std::min(first + tile_strips_, strips_); ++strip) {
      const int64_t within = strip % block_panels_ * simd_.panel;
      const Span outputs{strip / block_panels_, within, std::min(simd_.panel, block_rows_ - within)};
      multiply(frame, tile.lane, x, outputs);
      finish(
          frame,
          {sums_.in(frame, tile.lane), simd_.panel, x.count, {row, outputs.row * block_rows_ + within, outputs.count}});
    }
  }

 private:
  [[nodiscard]] bool is_exact() const { return x_.dtype() == KEEL_I8; }

  [[nodiscard]] std::pair<int64_t, int64_t> blocks_of(const Frame& frame, int64_t block_row) const {
    const int64_t first = row_offsets_.integer(frame, block_row);
    const int64_t end = row_offsets_.integer(frame, block_row + 1);
    if (first < 0 || first > end || end > values_.rows()) {
      fail(KEEL_OUT_OF_RANGE, "'row_offsets': expected entries that rise from 0 to at most {}, got {} and then {}",
           values_.rows(), first, end);
    }
    return {first, end};
  }

  [[nodiscard]] int64_t first_column(const Frame& frame, int64_t block) const {
    const int64_t column = block_cols_.integer(frame, block);
    const int64_t count = x_.columns() / block_depth_;
    if (column < 0 || column >= count) {
      fail(KEEL_OUT_OF_RANGE, "'block_cols': expected one of the {} block columns, got {}", count, column);
    }
    return column * block_depth_;
  }

  // The row of `outputs` is a block row. Leaves the unscaled sums in the lane's scratch.
  void multiply(const Frame& frame, int32_t lane, Rows x, Span outputs) const {
    alignas(64) float panel[kPieceDepth * kWidestPanel];
    int64_t columns[kPieceDepth];
    const int64_t size = x.count * simd_.panel;
    SparseProduct product{.a = reinterpret_cast<const float*>(x.first),
                          .a_stride = x.row_bytes / int64_t{sizeof(float)},
                          .rows = x.count,
                          .columns = columns,
                          .b = panel,
                          .outputs = outputs.count,
                          .c = sums_.in(frame, lane)};
    double* const totals = totals_.in(frame, lane);
    std::fill_n(product.c, size, 0.0F);
    if (is_exact()) std::fill_n(totals, size, 0.0);
    const auto flush = [&] {
      products_.multiply_sparse(product);
      product.depth = 0;
      for (int64_t i = 0; is_exact() && i < size; ++i) totals[i] += std::exchange(product.c[i], 0.0F);
    };

    const auto [first, end] = blocks_of(frame, outputs.row);
    for (int64_t block = first; block < end; ++block) {
      const int64_t column = first_column(frame, block);
      for (int64_t k = 0; k < block_depth_;) {
        const int64_t count = std::min(block_depth_ - k, kPieceDepth - product.depth);
        read_block(frame, {block, outputs.first, outputs.count}, k, count, panel + product.depth * simd_.panel);
        std::iota(columns + product.depth, columns + product.depth + count, column + k);
        product.depth += count;
        k += count;
        if (product.depth == kPieceDepth) flush();
      }
    }
    if (product.depth > 0) flush();
    if (is_exact()) std::copy_n(totals, size, product.c);
  }

  // The row of `outputs` is a block. Makes rows of a panel from its columns `first` to `first + count`.
  void read_block(const Frame& frame, Span outputs, int64_t first, int64_t count, float* to) const {
    const int64_t vector = simd_.panel / 2;
    if (values_.has_dense_rows() && values_.dtype() != KEEL_I8 && count % kDepthStep == 0 &&
        (outputs.count == vector || outputs.count == simd_.panel)) {
      const int64_t size = dtype_size(values_.dtype());
      const Lines lines{.first = values_.row(frame, outputs.row) + (outputs.first * block_depth_ + first) * size,
                        .dtype = values_.dtype(),
                        .stride = block_depth_ * size,
                        .ahead = blocks_ahead_ * values_.row_axes().stride(),
                        .vectors = outputs.count == vector ? 1 : 2};
      return strided_.by_output.make_panel(lines, count, to);
    }
    alignas(64) float spare[kPieceDepth * kWidestPanel];
    const auto read = [&](int64_t start, int64_t length, float* room) -> const float* {
      if (values_.dtype() != KEEL_I8) return values_.read(frame, {outputs.row, start, length}, room);
      read_codes(simd_, frame, values_, {outputs.row, start, length}, room);
      return room;
    };
    const float* rows[kWidestPanel];
    if (count == block_depth_) {
      const float* const all = read(outputs.first * count, outputs.count * count, spare);
      for (int64_t i = 0; i < outputs.count; ++i) rows[i] = all + i * count;
    } else {
      for (int64_t i = 0; i < outputs.count; ++i) {
        rows[i] = read((outputs.first + i) * block_depth_ + first, count, spare + i * count);
      }
    }
    std::fill(rows + outputs.count, rows + simd_.panel, rows[0]);  // Their sums are never stored.
    products_.transpose(rows, count, to);
  }

  void finish(const Frame& frame, const Patch& patch) const {
    if (weight_scale_) {
      float spare[kWidestPanel];
      Affine terms{.weight = weight_scale_.read(frame, {0, patch.corner.first, patch.corner.count}, spare)};
      for (int64_t row = 0; row < patch.rows; ++row) {
        if (x_scale_) terms.scale = x_scale_.real(frame, patch.corner.row + row);
        simd_.affine(terms, patch.sums + row * patch.stride, patch.sums + row * patch.stride, patch.corner.count);
      }
    }
    if (bias_) patch.add_bias(products_, frame, bias_, 0);
    patch.store(products_, frame, y_);
  }

  const Simd& simd_;
  const Products& products_;
  const StridedProducts& strided_;
  Matrix x_;
  Matrix values_;
  Matrix block_cols_;
  Matrix row_offsets_;
  Matrix bias_;
  Matrix weight_scale_;
  Matrix x_scale_;
  Matrix y_;
  Inputs inputs_;
  int64_t block_rows_;
  int64_t block_depth_;
  int64_t block_panels_;
  int64_t blocks_ahead_;  // How far values are fetched before their use.
  int64_t strips_;        // A strip is one panel of one block row.
  int64_t tile_rows_;
  int64_t tile_strips_;
  Scratch<float> sums_;
  Scratch<double> totals_;
};

}  // namespace

std::unique_ptr<Kernel> make_linear_sparse(const Node& node) { return std::make_unique<LinearSparse>(node); }

}  // namespace keel::host
