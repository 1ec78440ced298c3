// Reading many indices at once.
#pragma once

#include "drivers/host/matrix.h"

namespace keel::host {

// Copies at most a chunk of i32 or i64. What is checked is then what is used, even if the tensor changes meanwhile.
inline void copy_indices(const Frame& frame, const Matrix& indices, Span span, int64_t* to) {
  Chunk<int64_t> spare;
  const std::byte* const from = indices.read_bytes(frame, span, spare.data());
  if (indices.dtype() == KEEL_I64) {
    std::memcpy(to, from, span.count * sizeof(int64_t));
  } else {
    for (int64_t i = 0; i < span.count; ++i) to[i] = Matrix::load<int32_t>(from + i * sizeof(int32_t));
  }
}

}  // namespace keel::host
