// Attention, and the caches that it reads.
#pragma once

#include "drivers/host/kernels/kernels.h"

namespace keel::host {

std::unique_ptr<Kernel> make_paged_attention(const Node& node);
std::unique_ptr<Kernel> make_reshape_and_cache(const Node& node);

inline constexpr Maker kAttentionMakers[] = {
    {"paged_attention", make_paged_attention},
    {"reshape_and_cache", make_reshape_and_cache},
};

}  // namespace keel::host
