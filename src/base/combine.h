// The arithmetic of collectives, which the host driver has and the core asks it for.
#pragma once

#include <keel/tensor.h>

#include <cstddef>
#include <span>

namespace keel {

// The name that the host's keel_driver::find_table gives a `const Combine*` for.
inline constexpr const char* kCombineTable = "combine";

// Combines the operands element by element, in their order, with a KEEL_REDUCE_ value. 16-bit floats are rounded once,
// at the end. The target may be one of the operands.
using Combine = void (*)(int32_t reduction, keel_dtype dtype, std::span<const std::byte* const> operands,
                         std::byte* target, int64_t bytes);

}  // namespace keel
