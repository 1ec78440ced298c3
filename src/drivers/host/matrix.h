// How kernels reach tensors: any strides, type and alignment, seen as rows of f32.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "drivers/host/kernel.h"
#include "drivers/host/simd/simd.h"

namespace keel::host {

// The most elements that a kernel keeps on its stack at once.
inline constexpr int64_t kChunk = 1024;
template <class T = float>
struct alignas(64) Chunk {
  T* data() { return items; }
  T items[kChunk];
};

// Where a value is in every launch of a plan.
struct Operand {
  static constexpr int64_t kStaging = -2;  // As the buffer: the frame's staging memory.

  Layout layout{};
  int64_t buffer = -1;
  int64_t offset = 0;
  std::byte* constant = nullptr;
  bool misaligned = false;

  explicit operator bool() const { return present(layout.type); }
  [[nodiscard]] int32_t rank() const { return layout.type.rank; }
  // A negative axis counts from the end.
  [[nodiscard]] int64_t size(int32_t axis) const { return layout.type.shape[axis < 0 ? axis + rank() : axis]; }
  [[nodiscard]] Operand viewed(const View& view) const {
    return {view.layout, buffer, offset + view.offset, constant, misaligned};
  }
  [[nodiscard]] Operand stretched(std::span<const int64_t> shape) const {
    return *this ? viewed({broadcast(layout, shape)}) : *this;
  }
};

// A run of a tensor's axes, walked by one index. Axes that are contiguous are merged.
class Axes {
 public:
  Axes() = default;
  Axes(const Layout& layout, int32_t first, int32_t end);

  [[nodiscard]] int64_t count() const { return count_; }
  [[nodiscard]] bool is_even() const { return slower_.empty(); }
  // Of the fastest axis, in bytes.
  [[nodiscard]] int64_t stride() const { return fastest_.stride; }
  [[nodiscard]] int64_t offset(int64_t index) const { return is_even() ? index * stride() : uneven_offset(index); }
  // How many indices from this one on are `stride()` apart.
  [[nodiscard]] int64_t run(int64_t index) const { return fastest_.size - index % fastest_.size; }

 private:
  struct Axis {
    int64_t size = 1;
    int64_t stride = 0;
  };
  [[nodiscard]] int64_t uneven_offset(int64_t index) const;

  int64_t count_ = 1;
  Axis fastest_;
  std::vector<Axis> slower_;
};

// Some neighbouring elements of one row.
struct Span {
  int64_t row;
  int64_t first;
  int64_t count;
};

// A tensor whose axes before `split` are rows, and whose others are columns. It may be absent.
class Matrix {
 public:
  Matrix() = default;
  // A negative `split` counts from the end.
  Matrix(const Simd& simd, const Operand& operand, int32_t split);

  explicit operator bool() const { return dtype_ != KEEL_DTYPE_NONE; }
  [[nodiscard]] keel_dtype dtype() const { return dtype_; }
  [[nodiscard]] int64_t rows() const { return rows_.count(); }
  [[nodiscard]] int64_t columns() const { return columns_.count(); }
  [[nodiscard]] bool has_dense_rows() const { return dense_; }
  [[nodiscard]] const Axes& row_axes() const { return rows_; }

  [[nodiscard]] std::byte* row(const Frame& frame, int64_t row) const {
    std::byte* base = buffer_ == Operand::kStaging ? frame.staging : constant_;
    if (buffer_ >= 0) base = static_cast<std::byte*>(frame.buffers[buffer_].memory) + frame.buffers[buffer_].offset;
    return base + offset_ + rows_.offset(row);
  }
  // The elements themselves, if they are dense and aligned f32; otherwise null.
  [[nodiscard]] float* direct(const Frame& frame, Span span) const {
    if (!dense_ || dtype_ != KEEL_F32) return nullptr;
    std::byte* const first = row(frame, span.row) + span.first * sizeof(float);
    return reinterpret_cast<uintptr_t>(first) % alignof(float) == 0 ? reinterpret_cast<float*>(first) : nullptr;
  }

  // For floats. `read` gives the elements in place or in `spare`, and `copy_out` always in `to`. Compute into
  // `target`, and pass that to `write`, which then has nothing to do if it was the tensor itself.
  [[nodiscard]] const float* read(const Frame& frame, Span span, float* spare) const {
    if (const float* elements = direct(frame, span)) return elements;
    copy_out(frame, span, spare);
    return spare;
  }
  void copy_out(const Frame& frame, Span span, float* to) const;
  // Whole rows, each padded with zeros to `stride` floats. A negative row is all zeros.
  void copy_rows(const Frame& frame, std::span<const int64_t> rows, float* to, int64_t stride) const;
  [[nodiscard]] float* target(const Frame& frame, Span span, float* spare) const {
    float* const elements = direct(frame, span);
    return elements ? elements : spare;
  }
  void write(const Frame& frame, Span span, const float* values) const {
    if (values != direct(frame, span)) copy_in(frame, span, values);
  }

  // For any type: the elements as they are stored, dense, at any alignment.
  [[nodiscard]] const std::byte* read_bytes(const Frame& frame, Span span, void* spare) const;
  void write_bytes(const Frame& frame, Span span, const void* values) const;

  // One element, of an index type or a float type.
  [[nodiscard]] int64_t integer(const Frame& frame, int64_t row, int64_t column = 0) const {
    const std::byte* const at = this->row(frame, row) + columns_.offset(column);
    return dtype_ == KEEL_I32 ? load<int32_t>(at) : load<int64_t>(at);
  }
  [[nodiscard]] float real(const Frame& frame, int64_t row) const {
    float spare = 0;
    return *read(frame, {row, 0, 1}, &spare);
  }

  template <class T>
  static T load(const std::byte* at) {
    T value;
    std::memcpy(&value, at, sizeof value);
    return value;
  }

 private:
  void copy_in(const Frame& frame, Span span, const float* values) const;

  const Simd* simd_ = nullptr;
  std::byte* constant_ = nullptr;
  int64_t buffer_ = -1;
  int64_t offset_ = 0;
  keel_dtype dtype_ = KEEL_DTYPE_NONE;
  bool dense_ = false;
  Axes rows_;
  Axes columns_;
};

// Calls `body(span)` for each chunk of a span.
template <class Body>
void for_each_chunk(Span span, Body&& body) {
  for (int64_t done = 0; done < span.count; done += kChunk) {
    body(Span{span.row, span.first + done, std::min(kChunk, span.count - done)});
  }
}

// Copies `count` elements between matrices, converting between float types.
void copy_span(const Frame& frame, const Matrix& from, Span span, const Matrix& to, int64_t to_row);

// The size, up to `most`, that cuts `count` into parts which two or four threads can share equally.
constexpr int64_t balanced_step(int64_t count, int64_t most) {
  const int64_t parts = divide_up(count, std::max<int64_t>(most, 1));
  return parts == 0 ? 1 : divide_up(count, parts <= 2 ? parts : round_up(parts, 4));
}

// Cuts rows into tiles of about `elements` each: several short rows together, or a long one in parts.
class Grid {
 public:
  static constexpr int64_t kCheap = 32768;  // For work that memory limits.
  static constexpr int64_t kCostly = 8192;  // For exponentials and the like.

  Grid() = default;
  Grid(int64_t rows, int64_t columns, int64_t elements);
  // For work that needs a whole row, and has something to do even for an empty one.
  static Grid of_whole_rows(int64_t rows, int64_t columns, int64_t elements);

  [[nodiscard]] int64_t tiles() const { return divide_up(rows_, tile_rows_) * parts_; }
  // The answer of Kernel::tiles, for a kernel that is this grid alone.
  [[nodiscard]] int64_t tiles(int64_t phase) const { return phase == 0 ? tiles() : Kernel::kNoMorePhases; }

  template <class Body>
  void for_each_span(int64_t tile, Body&& body) const {
    const int64_t first = tile % parts_ * tile_columns_;
    const int64_t first_row = tile / parts_ * tile_rows_;
    for (int64_t row = first_row; row < std::min(first_row + tile_rows_, rows_); ++row) {
      body(Span{row, first, std::min(tile_columns_, columns_ - first)});
    }
  }

  template <class Body>
  void for_each_chunk(int64_t tile, Body&& body) const {
    for_each_span(tile, [&](Span span) { host::for_each_chunk(span, body); });
  }

 private:
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  int64_t tile_rows_ = 1;
  int64_t tile_columns_ = 0;
  int64_t parts_ = 0;
};

}  // namespace keel::host
