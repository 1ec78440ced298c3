// Loops over elements that need no float arithmetic: integers, comparisons, selection and casts.
#pragma once

#include "drivers/host/simd/simd.h"

namespace keel::host {

enum class Integer : uint8_t { neg, abs, add, sub, mul, min, max, pow };
enum class Test : uint8_t { equal, less, both, either, is_zero };

// The operands, dense and aligned for their types. The result may be written over one of its own type.
using Sources = const void* const*;
using Loop = void (*)(Sources from, Sink<void> to, int64_t count);

// Each gives the loop for a type, which is never a 16-bit float.
struct Elements {
  // Wraps around.
  Loop (*integer)(Integer op, keel_dtype dtype);
  // Gives bool. `equal` and `less` take f32 or integers, and the others take bool.
  Loop (*test)(Test test, keel_dtype dtype);
  // from[0] ? from[1] : from[2]
  Loop (*select)(int64_t element_size);
  // As elementwise's cast.
  Loop (*cast)(keel_dtype from, keel_dtype to);
  // To f32 by rounding to odd, after which rounding to 16 bits gives what one direct rounding would.
  Loop (*cast_to_odd)(keel_dtype from);
};

const Elements& elements_of(const Simd& simd);

}  // namespace keel::host
