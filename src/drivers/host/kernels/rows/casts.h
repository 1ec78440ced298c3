// Conversions among all the element types.
#pragma once

#include "drivers/host/matrix.h"
#include "drivers/host/simd/elements.h"

namespace keel::host {

// Of dense elements that are aligned for their types.
class Cast {
 public:
  Cast() = default;
  Cast(const Simd& simd, keel_dtype from, keel_dtype to);
  void convert(const void* from, Sink<void> to, int64_t count) const;
  // As a Loop.
  void operator()(Sources from, Sink<void> to, int64_t count) const { convert(from[0], to, count); }

 private:
  const Simd* simd_ = nullptr;
  keel_dtype from_ = KEEL_DTYPE_NONE;
  keel_dtype to_ = KEEL_DTYPE_NONE;
  Loop loop_ = nullptr;  // With f32 in place of a 16-bit float.
};

}  // namespace keel::host
