#include "drivers/host/matrix.h"

namespace keel::host {
namespace {

// What starting a row costs, in elements.
constexpr int64_t kRowOverhead = 32;

template <size_t kSize>
void copy_run(std::byte* to, int64_t to_stride, const std::byte* from, int64_t from_stride, int64_t count) {
  int64_t i = 0;
  if (constexpr int64_t kLine = 64 / kSize; from_stride == 0 && to_stride == kSize && count >= kLine) {
    std::byte line[kLine * kSize];  // A broadcast element is written a line at a time.
    for (int64_t j = 0; j < kLine; ++j) std::memcpy(line + j * kSize, from, kSize);
    for (; i + kLine <= count; i += kLine) std::memcpy(to + i * kSize, line, sizeof line);
  }
  for (; i < count; ++i) std::memcpy(to + i * to_stride, from + i * from_stride, kSize);
}

void copy_run(int64_t size, std::byte* to, int64_t to_stride, const std::byte* from, int64_t from_stride,
              int64_t count) {
  if (to_stride == size && from_stride == size) {
    std::memmove(to, from, count * size);
    return;
  }
  if (size == 1) return copy_run<1>(to, to_stride, from, from_stride, count);
  if (size == 2) return copy_run<2>(to, to_stride, from, from_stride, count);
  if (size == 4) return copy_run<4>(to, to_stride, from, from_stride, count);
  copy_run<8>(to, to_stride, from, from_stride, count);
}

// Calls `body(elements before it, byte offset, count)` for each evenly spaced run of a span.
template <class Body>
void for_each_run(const Axes& columns, Span span, Body&& body) {
  for (int64_t done = 0; done < span.count;) {
    const int64_t count = columns.is_even() ? span.count : std::min(span.count - done, columns.run(span.first + done));
    body(done, columns.offset(span.first + done), count);
    done += count;
  }
}

}  // namespace

Axes::Axes(const Layout& layout, int32_t first, int32_t end)
    : count_(product(dims(layout.type).subspan(first, end - first))), fastest_{1, dtype_size(layout.type.dtype)} {
  if (count_ == 0) return;
  for (int32_t index = end - 1; index >= first; --index) {
    const Axis axis{layout.type.shape[index], layout.strides[index] * dtype_size(layout.type.dtype)};
    Axis& last = slower_.empty() ? fastest_ : slower_.back();
    if (axis.size == 1) continue;
    if (last.size == 1) {
      last = axis;
    } else if (axis.stride == last.size * last.stride) {
      last.size *= axis.size;
    } else {
      slower_.push_back(axis);
    }
  }
}

int64_t Axes::uneven_offset(int64_t index) const {
  int64_t offset = index % fastest_.size * fastest_.stride;
  index /= fastest_.size;
  for (const Axis& axis : slower_) {
    offset += index % axis.size * axis.stride;
    index /= axis.size;
  }
  return offset;
}

Matrix::Matrix(const Simd& simd, const Operand& operand, int32_t split) {
  if (!operand) return;
  if (split < 0) split += operand.rank();
  simd_ = &simd;
  constant_ = operand.constant;
  buffer_ = operand.buffer;
  offset_ = operand.offset;
  dtype_ = operand.layout.type.dtype;
  // A tensor with no elements may have no memory either, and then no offset may be added to its address.
  const Layout layout = element_count(operand.layout.type) > 0 ? operand.layout : Layout{operand.layout.type};
  rows_ = Axes(layout, 0, split);
  columns_ = Axes(layout, split, operand.rank());
  dense_ = columns_.is_even() && columns_.stride() == dtype_size(dtype_);
}

const std::byte* Matrix::read_bytes(const Frame& frame, Span span, void* spare) const {
  const int64_t size = dtype_size(dtype_);
  const std::byte* const first = row(frame, span.row);
  if (dense_) return first + span.first * size;
  auto* const to = static_cast<std::byte*>(spare);
  for_each_run(columns_, span, [&](int64_t done, int64_t offset, int64_t count) {
    copy_run(size, to + done * size, size, first + offset, columns_.stride(), count);
  });
  return to;
}

void Matrix::write_bytes(const Frame& frame, Span span, const void* values) const {
  const int64_t size = dtype_size(dtype_);
  std::byte* const first = row(frame, span.row);
  for_each_run(columns_, span, [&](int64_t done, int64_t offset, int64_t count) {
    copy_run(size, first + offset, columns_.stride(), static_cast<const std::byte*>(values) + done * size, size, count);
  });
}

void Matrix::copy_out(const Frame& frame, Span span, float* to) const {
  if (dense_ && span.count > 0) {
    return simd_->widen(dtype_, row(frame, span.row) + span.first * dtype_size(dtype_), to, span.count);
  }
  Chunk<> spare;
  for_each_chunk(span, [&](Span part) {
    simd_->widen(dtype_, read_bytes(frame, part, spare.data()), to + (part.first - span.first), part.count);
  });
}

void Matrix::copy_rows(const Frame& frame, std::span<const int64_t> rows, float* to, int64_t stride) const {
  for (const int64_t index : rows) {
    const int64_t count = index < 0 ? 0 : columns();
    copy_out(frame, {index, 0, count}, to);
    if (count < stride) std::fill(to + count, to + stride, 0.0F);
    to += stride;
  }
}

void Matrix::copy_in(const Frame& frame, Span span, const float* values) const {
  if (dense_ && span.count > 0) {
    return simd_->narrow(dtype_, values, row(frame, span.row) + span.first * dtype_size(dtype_), span.count);
  }
  Chunk<> spare;
  for_each_chunk(span, [&](Span part) {
    simd_->narrow(dtype_, values + (part.first - span.first), reinterpret_cast<std::byte*>(spare.data()), part.count);
    write_bytes(frame, part, spare.data());
  });
}

void copy_span(const Frame& frame, const Matrix& from, Span span, const Matrix& to, int64_t to_row) {
  for_each_chunk(span, [&](Span part) {
    const Span target{to_row, part.first, part.count};
    if (from.dtype() == to.dtype()) {
      Chunk<int64_t> spare;
      to.write_bytes(frame, target, from.read_bytes(frame, part, spare.data()));
    } else {
      Chunk<> spare;
      to.write(frame, target, from.read(frame, part, to.target(frame, target, spare.data())));
    }
  });
}

Grid::Grid(int64_t rows, int64_t columns, int64_t elements)
    : rows_(rows),
      columns_(columns),
      tile_rows_(balanced_step(rows, elements / (columns + kRowOverhead))),
      tile_columns_(elements),
      parts_(divide_up(columns, elements)) {}

Grid Grid::of_whole_rows(int64_t rows, int64_t columns, int64_t elements) {
  Grid grid(rows, columns, elements);
  grid.tile_columns_ = columns;
  grid.parts_ = 1;
  return grid;
}

}  // namespace keel::host
