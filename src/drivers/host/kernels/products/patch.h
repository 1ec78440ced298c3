// A tile's sums, and their way to and from tensors.
#pragma once

#include <optional>

#include "drivers/host/kernels/kernels.h"
#include "drivers/host/simd/strided_products.h"

namespace keel::host {

// Floats that stand for the same columns of some rows of a matrix.
struct Patch {
  static constexpr int64_t kMostColumns = kMostStridedPanels * kWidestPanel;

  // The matrix's own elements, if they are aligned f32 in dense and evenly spaced rows.
  [[nodiscard]] std::optional<Patch> within(const Frame& frame, const Matrix& matrix) const {
    float* const first = matrix.direct(frame, corner);
    const Axes& axes = matrix.row_axes();
    if (!first || (!axes.is_even() && axes.run(corner.row) < rows)) return std::nullopt;
    return Patch{first, axes.stride() / int64_t{sizeof(float)}, rows, corner};
  }

  // The same, only to be fetched. The matrix may be absent.
  [[nodiscard]] FloatRows rows_of(const Frame& frame, const Matrix& matrix) const {
    const std::optional<Patch> own = within(frame, matrix);
    return own ? FloatRows{own->sums, own->stride} : FloatRows{};
  }

  // Adds one row of `bias` to each of its own.
  void add_bias(const Products& products, const Frame& frame, const Matrix& bias, int64_t row) const {
    alignas(64) float spare[kMostColumns];
    products.add_rows(bias.read(frame, {row, corner.first, corner.count}, spare), 0, sums, stride, rows, corner.count);
  }

  void add(const Products& products, const Frame& frame, const Matrix& term) const {
    if (const std::optional<Patch> from = within(frame, term)) {
      return products.add_rows(from->sums, from->stride, sums, stride, rows, corner.count);
    }
    for (int64_t i = 0; i < rows; ++i)
      Patch{sums + i * stride, 0, 1, corner}.add_bias(products, frame, term, corner.row + i);
  }

  // Of the first `width` floats of each row.
  void activate(const Simd& simd, const Activation& activation, int64_t width) const {
    if (stride == width) return activation.apply(simd, sums, sums, rows * width);
    for (int64_t i = 0; i < rows; ++i) activation.apply(simd, sums + i * stride, sums + i * stride, width);
  }

  void store(const Products& products, const Frame& frame, const Matrix& y) const {
    if (const std::optional<Patch> to = within(frame, y)) {
      return products.copy_rows(sums, stride, to->sums, to->stride, rows, corner.count);
    }
    for (int64_t i = 0; i < rows; ++i) y.write(frame, {corner.row + i, corner.first, corner.count}, sums + i * stride);
  }

  float* sums;
  int64_t stride;
  int64_t rows;
  Span corner;  // The first row.
};

}  // namespace keel::host
