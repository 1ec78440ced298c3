// The left-hand side of a product, in the form that its weights want.
#pragma once

#include "drivers/host/node.h"

namespace keel::host {

struct InputForm {
  enum class Kind : uint8_t { floats, blocks, exact };

  bool operator==(const InputForm&) const = default;

  Kind kind = Kind::floats;
  int32_t bits = 0;   // The weights', for blocks and exact groups.
  int64_t group = 0;  // For exact groups.
};

// Some evenly spaced rows.
struct Rows {
  const std::byte* first;
  int64_t row_bytes;
  int64_t count;
};

// `x` in one form. Unless it is f32 that can be read in place, a phase converts it into scratch.
class Inputs {
 public:
  // Rows are asked for within bands of `band_rows`. `scale` is that of i8 rows, and may be absent.
  Inputs(const Simd& simd, const Operand& x, const Operand& scale, InputForm wanted, int64_t band_rows);

  // Strided codes are gathered after the rows.
  [[nodiscard]] int64_t scratch_bytes() const {
    if (in_place_) return 0;
    return checked_product(
        {x_.rows(), row_bytes_ + (form.kind == InputForm::Kind::exact && !x_.has_dense_rows() ? x_.columns() : 0)});
  }
  [[nodiscard]] int64_t tiles() const { return in_place_ ? 0 : grid_.tiles(); }
  void convert(const Frame& frame, int64_t tile) const;
  [[nodiscard]] Rows rows(const Frame& frame, int64_t first, int64_t count) const {
    if (in_place_) return {x_.row(frame, first), x_.row_axes().stride(), count};
    return {scratch.in(frame) + first * row_bytes_, row_bytes_, count};
  }

  InputForm form;
  Scratch<std::byte> scratch;

 private:
  void make_exact(const Frame& frame, Span groups) const;

  const Simd* simd_;
  Matrix x_;
  Matrix scale_;
  bool in_place_;
  int64_t row_bytes_ = 0;
  Grid grid_;
};

// Some of a row of i8, as floats.
void read_codes(const Simd& simd, const Frame& frame, const Matrix& codes, Span span, float* to);
// `x_scale` as a list with an entry for each row of `x`. It may be absent.
Matrix row_scales(const Simd& simd, const Operand& x, const Operand& scale);

}  // namespace keel::host
