// Float weights that are read where they lie, at any alignment: products for a few rows, and panels for more.
#pragma once

#include "drivers/host/simd/products.h"

namespace keel::host {

// Dense lines of f32, f16 or bf16, evenly spaced. A line is one output's weights, or else one input's.
struct Lines {
  const std::byte* first;
  keel_dtype dtype;
  int64_t stride;       // In bytes.
  int64_t ahead = 0;    // What lies this many bytes after each element is fetched into cache.
  uint32_t flip = 0;    // Bits to invert in a panel, for when the "f32" of each output are words of codes.
  int32_t vectors = 2;  // 1 makes only the first half of a panel from lines of outputs.
};

// c += a·b, with the bits of a Product. `depth` is a multiple of kSumRun.
struct StridedProduct {
  const float* a;
  int64_t a_stride;
  int64_t rows;  // At most kMostStridedRows.
  int64_t depth;
  Lines b;
  int64_t panels;  // At most kMostStridedPanels.
  float* c;
  int64_t c_stride;
};

inline constexpr int64_t kMostStridedRows = 4;
inline constexpr int64_t kMostStridedPanels = 48;
inline constexpr int64_t kDepthStep = 4;

// What can be done with lines of one kind.
struct LineFunctions {
  // Makes `depth` rows, a multiple of kDepthStep, of one whole f32 panel.
  void (*make_panel)(const Lines& lines, int64_t depth, float* panel);
  void (*multiply)(const StridedProduct& product);
};

struct StridedProducts {
  LineFunctions by_output;
  LineFunctions by_input;
};

const StridedProducts& strided_products_of(const Simd& simd);

}  // namespace keel::host
