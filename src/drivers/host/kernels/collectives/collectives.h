// Operators that involve other ranks. The core moves the data; these lay it out for that, and do the arithmetic.
#pragma once

#include "drivers/host/kernels/kernels.h"

namespace keel::host {

std::unique_ptr<Kernel> make_all_gather(const Node& node);
std::unique_ptr<Kernel> make_all_reduce(const Node& node);
std::unique_ptr<Kernel> make_all_to_all(const Node& node);
std::unique_ptr<Kernel> make_barrier(const Node& node);
std::unique_ptr<Kernel> make_broadcast(const Node& node);
std::unique_ptr<Kernel> make_linear_parallel(const Node& node);
std::unique_ptr<Kernel> make_reduce_scatter(const Node& node);
std::unique_ptr<Kernel> make_reduce_scatter_v(const Node& node);

inline constexpr Maker kCollectiveMakers[] = {
    {"all_gather", make_all_gather},         {"all_reduce", make_all_reduce},
    {"all_to_all", make_all_to_all},         {"barrier", make_barrier},
    {"broadcast", make_broadcast},           {"linear_parallel", make_linear_parallel},
    {"reduce_scatter", make_reduce_scatter}, {"reduce_scatter_v", make_reduce_scatter_v},
};

// A shape as an item of a description that ranks compare. A negative size may differ.
std::string shape_item(const Type& type);

// As in keel::HostCollectives.
void* sole_exchange(std::span<const std::unique_ptr<Kernel>> kernels) noexcept;
void combine(int32_t reduction, keel_dtype dtype, std::span<const std::byte* const> operands, std::byte* target,
             int64_t bytes);

}  // namespace keel::host
