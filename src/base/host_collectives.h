// What the core asks of the host driver for its groups.
#pragma once

#include <keel/tensor.h>

#include <cstddef>
#include <span>

namespace keel {

// Combines the operands element by element, in their order, with a KEEL_REDUCE_ value. 16-bit floats are rounded once,
// at the end. The target may be one of the operands.
using Combine = void (*)(int32_t reduction, keel_dtype dtype, std::span<const std::byte* const> operands,
                         std::byte* target, int64_t bytes);

struct HostCollectives {
  // For keel_driver::find_table.
  static constexpr const char* kName = "host_collectives";

  Combine combine;
  // If a lone operator's plan does nothing but one exchange from `x` to `y`: what keel_driver_group::plan gave for it.
  void* (*sole_exchange)(const void* plan) noexcept;
};

}  // namespace keel
