// Operators that involve other ranks. The core moves the data; these lay it out for that, and do the arithmetic.
#pragma once

#include "drivers/host/kernels/kernels.h"

namespace keel::host {

std::unique_ptr<Kernel> make_collective(const Node& node);
std::unique_ptr<Kernel> make_linear_parallel(const Node& node);

inline constexpr Maker kCollectiveMakers[] = {
    {"all_gather", make_collective},     {"all_reduce", make_collective},
    {"all_to_all", make_collective},     {"barrier", make_collective},
    {"broadcast", make_collective},      {"linear_parallel", make_linear_parallel},
    {"reduce_scatter", make_collective}, {"reduce_scatter_v", make_collective},
};

// As in keel::HostCollectives.
void* sole_exchange(std::span<const std::unique_ptr<Kernel>> kernels) noexcept;
void combine(int32_t reduction, keel_dtype dtype, std::span<const std::byte* const> operands, std::byte* target,
             int64_t bytes);

}  // namespace keel::host
