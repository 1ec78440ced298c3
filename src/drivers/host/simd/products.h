// Matrix products over panels, and the making of panels.
#pragma once

#include <array>

#include "drivers/host/simd/simd.h"

namespace keel::host {

// A product sums runs of this many terms, and then the runs in order. One long sum would lose too much where a few
// channels are huge, as in GPT-2.
inline constexpr int64_t kSumRun = 32;

// How far ahead in a stream of float weights to fetch.
inline constexpr int64_t kFloatsAheadBytes = 512;

// Panels of codes are padded to a multiple of this depth.
inline constexpr int64_t kBlockCodes = 32;

// Where some neighbouring panels are.
struct Panels {
  [[nodiscard]] const std::byte* row(int64_t panel, int64_t index) const {
    return first + panel * panel_bytes + index * row_bytes;
  }

  const std::byte* first = nullptr;
  keel_dtype dtype = KEEL_DTYPE_NONE;
  int64_t row_bytes = 0;
  int64_t panel_bytes = 0;
};

// What is done to sums that are complete, before they leave their registers.
struct Finish {
  const float* bias = nullptr;  // As wide as the panels.
  bool rectifies = false;
};

struct FloatRows {
  const float* first = nullptr;
  int64_t stride = 0;
};

// c = a·b, or c += a·b.
//
// `b` is panels of Simd::panel columns, each holding one row of them after another. In a bf16 row, each 32-bit word has
// a column of the first half below one of the second half, so that a shift and a mask widen it.
struct Product {
  const float* a;
  int64_t a_stride;  // Floats between rows.
  int64_t rows;
  int64_t depth;
  const std::byte* b;
  keel_dtype b_dtype;
  int64_t b_panel_bytes;
  int64_t panels;
  float* c;
  int64_t c_stride;
  bool accumulate = false;
  bool streaming = false;  // `b` comes from main memory, and the panels after it are next.
  // With many rows, the bytes from here on are fetched instead, as many as `b` has.
  const std::byte* upcoming = nullptr;
  std::array<FloatRows, 2> touched_next{};  // As large as `c`, or null. They are fetched meanwhile.
  Finish finish;
};

// c += a[:, columns]·b, where `b` is one f32 panel, and the rows of `c` are as wide.
struct SparseProduct {
  const float* a;
  int64_t a_stride;
  int64_t rows;
  const int64_t* columns;
  int64_t depth = 0;
  const float* b;
  int64_t outputs;  // How many of the panel's columns matter.
  float* c;
};

inline constexpr int64_t kStripRows = 6;  // About as many rows of `a` as any product works on at once.

// How an instruction set cuts up a Product. No result depends on it.
struct ProductShape {
  // A block is the sums that stay in registers: those of a strip of rows, and some panels.
  int32_t strip_rows;
  int32_t block_panels;
  // A piece is the weights that stay in the first-level cache, widened, while every strip goes by.
  int32_t piece_panels;  // 1, 2 or 4.
  int32_t piece_depth;   // A multiple of kSumRun.
  // With up to so many rows memory is the limit, and the weights are read as many streams instead.
  int32_t stream_rows;
  int64_t tile_multiplies;  // What one core does in about 100 µs.
};

struct Products {
  ProductShape shape;
  // Makes one f32 panel from `panel` arrays, each of which becomes a column.
  void (*transpose)(const float* const* columns, int64_t depth, float* panel);
  // From rows of an f32 panel to rows of a panel of `dtype`, in which the values are exact.
  void (*narrow_panel)(keel_dtype dtype, const float* from, std::byte* to, int64_t depth);
  void (*multiply)(const Product& product);
  // The same with `a` rounded to bf16, and subnormals taken as 0. `depth` is even, and `b` is bf16, or f32 that is
  // exact in it. Null if the instruction set has no such product.
  void (*multiply_pairs)(const Product& product) = nullptr;
  void (*multiply_sparse)(const SparseProduct& product);
  // to += from, and to = from, for many short rows. Strides are in floats.
  void (*add_rows)(const float* from, int64_t from_stride, float* to, int64_t to_stride, int64_t rows, int64_t count);
  void (*copy_rows)(const float* from, int64_t from_stride, float* to, int64_t to_stride, int64_t rows, int64_t count);
};

const Products& products_of(const Simd& simd);

}  // namespace keel::host
