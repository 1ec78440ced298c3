// Conversions among all the element types. Those between f32, f16 and bf16 are the vector code's.
#pragma once

#include "drivers/host/matrix.h"

namespace keel::host {

// Each takes at most one chunk, of dense elements at any alignment.
void cast(const Simd& simd, keel_dtype from_type, const void* from, keel_dtype to_type, void* to, int64_t count);

// A chunk with every element set to `value`.
std::vector<std::byte> repeated(const Simd& simd, double value, keel_dtype dtype, int64_t count);

// to[i] = mask[i] ? if_true[i] : if_false[i]
void select(int64_t element_size, const std::byte* mask, const std::byte* if_true, const std::byte* if_false, void* to,
            int64_t count);

}  // namespace keel::host
