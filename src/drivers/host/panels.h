// Weights as panels, which is how products read them.
//
// A weight is one or more matrices, [..., N, K]. A panel is Simd::panel of its rows, turned into columns. Floats take a
// panel row each. Codes (i8, or u8 for 4 bits) go by 32-bit words, with their sign bits flipped to make them unsigned.
#pragma once

#include <functional>

#include "drivers/host/matrix.h"
#include "drivers/host/simd/strided_products.h"

namespace keel::host {

inline bool is_codes(keel_dtype dtype) { return dtype == KEEL_I8 || dtype == KEEL_U8; }
// With the last two axes swapped.
Layout transposed(const Layout& layout);

// Turns any part of a weight into a panel of f32, or of words.
class PanelReader {
 public:
  static constexpr int64_t kMostDepth = 8 * kSumRun;

  PanelReader() = default;
  PanelReader(const Simd& simd, const Operand& weight);

  // The rows of a panel. Those of codes are padded to whole blocks.
  [[nodiscard]] int64_t depth() const { return depth_; }
  // Rows `first` to `first + count` of a panel. Outputs past the last are zero bits. The caller says which panel it
  // will read next by its distance from this one.
  void read(const Frame& frame, int64_t matrix, int64_t panel, int64_t first, int64_t count, float* to,
            int64_t panels_ahead = 1) const;

  // How many of the leading panels multiply_in_place() can take.
  [[nodiscard]] int64_t panels_in_place() const { return panels_in_place_; }
  // Whether memory runs across the outputs, so that a narrow tile reads short pieces of many rows.
  [[nodiscard]] bool is_by_input() const { return by_input_; }
  // Where the weights of a panel and those after it start, if they are one run of f32; otherwise null.
  [[nodiscard]] const std::byte* run_from(const Frame& frame, int64_t matrix, int64_t panel) const;
  // Fills in the `b` of the product, and runs it.
  void multiply_in_place(const Frame& frame, int64_t matrix, int64_t panel, StridedProduct product) const;

 private:
  [[nodiscard]] Lines lines(const Frame& frame, int64_t matrix, int64_t panel, int64_t first) const;
  [[nodiscard]] const LineFunctions& line_functions() const;
  void read_part(const Frame& frame, Span outputs, int64_t first, int64_t count, float* to) const;
  [[nodiscard]] const float* words(const Frame& frame, Span span, float* spare) const;

  const Simd* simd_ = nullptr;
  Matrix matrix_;
  int64_t outputs_ = 0;
  int64_t depth_ = 0;
  int64_t panels_in_place_ = 0;
  bool by_input_ = false;  // `matrix_` is the transpose, because that has dense rows.
};

// A constant weight in panels of its own width. It does not own its memory.
class PackedWeight {
 public:
  PackedWeight(const Simd& simd, const Type& type);

  [[nodiscard]] int64_t bytes() const;
  // Fills `memory` from `source`, calling `progress` after every few megabytes.
  void pack(const Simd& simd, const Operand& source, std::byte* memory, const std::function<void()>& progress);

  [[nodiscard]] int64_t row_bytes() const { return width_ * (is_codes(dtype_) ? 4 : dtype_size(dtype_)); }
  // This panel and those after it.
  [[nodiscard]] Panels panels(int64_t matrix, int64_t panel) const {
    return {memory_ + (matrix * panels_ + panel) * panel_bytes(), dtype_, row_bytes(), panel_bytes()};
  }
  // Gives back a part of one row of the source, which is how a tied embedding is looked up.
  void unpack(Span span, void* to) const;

 private:
  [[nodiscard]] int64_t panel_bytes() const { return depth_ * row_bytes(); }

  keel_dtype dtype_;
  int64_t width_;
  int64_t matrices_;
  int64_t panels_;  // Of each matrix.
  int64_t depth_;
  const std::byte* memory_ = nullptr;
};

}  // namespace keel::host
