// Rows that are found by strides alone, since attention looks up too many to divide for each as a Matrix does.
#pragma once

#include "drivers/host/matrix.h"
#include "drivers/host/simd/attention.h"

namespace keel::host {

// A row that starts inside a cache line may end in one more.
inline int64_t bytes_from_line_start(const std::byte* row, int64_t bytes) {
  return bytes + static_cast<int64_t>(reinterpret_cast<uintptr_t>(row) % kLineBytes);
}

// A tensor that is broadcast to four axes, of which the last is the row. It may be absent.
class StridedRows {
 public:
  StridedRows() = default;
  StridedRows(const Simd& simd, const Operand& operand);

  explicit operator bool() const { return static_cast<bool>(elements_); }
  [[nodiscard]] keel_dtype dtype() const { return elements_.dtype(); }
  [[nodiscard]] int64_t element_bytes() const { return dtype_size(dtype()); }
  // In bytes, and 0 for an axis of one element.
  [[nodiscard]] int64_t stride(int axis) const { return strides_[axis]; }
  [[nodiscard]] bool has_dense_rows() const { return strides_[3] == element_bytes(); }

  [[nodiscard]] const std::byte* row(const Frame& frame, int64_t outer, int64_t middle, int64_t inner) const {
    return elements_.row(frame, 0) + outer * strides_[0] + middle * strides_[1] + inner * strides_[2];
  }
  // Makes `count` elements of a row dense.
  void copy_out(const std::byte* from, int64_t count, std::byte* to) const;

 private:
  Matrix elements_;
  std::array<int64_t, 4> strides_{};
};

// Keys or values: [outer, position, head, channel].
class HeadRows : public StridedRows {
 public:
  HeadRows() = default;
  HeadRows(const Simd& simd, const Operand& operand);

  // Whole vectors, and at least one.
  [[nodiscard]] int64_t width() const { return width_; }
  // How much of each row to ask memory for, given where one starts.
  [[nodiscard]] int64_t bytes_to_fetch(const std::byte* row) const;
  // The room that stage() needs for each row.
  [[nodiscard]] int64_t staged_floats() const { return has_dense_rows() && width_ == channels_ ? 0 : width_; }
  // If vector code cannot read the rows where they are, copies them to `room` and points `rows` there.
  void stage(std::span<const std::byte*> rows, float* room) const;

 private:
  int64_t channels_ = 0;
  int64_t width_ = 0;
};

}  // namespace keel::host
