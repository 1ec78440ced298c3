// Attention, and the caches that it reads.
#pragma once

#include "drivers/host/kernels/kernels.h"

namespace keel::host {

std::unique_ptr<Kernel> make_fa_update(const Node& node);
std::unique_ptr<Kernel> make_paged_attention(const Node& node);
std::unique_ptr<Kernel> make_razor_attention(const Node& node);
std::unique_ptr<Kernel> make_relay_attention(const Node& node);
std::unique_ptr<Kernel> make_reshape_and_cache(const Node& node);
std::unique_ptr<Kernel> make_self_attention(const Node& node);

inline constexpr Maker kAttentionMakers[] = {
    {"fa_update", make_fa_update},
    {"paged_attention", make_paged_attention},
    {"razor_attention", make_razor_attention},
    {"relay_attention", make_relay_attention},
    {"reshape_and_cache", make_reshape_and_cache},
    {"self_attention", make_self_attention},
};

}  // namespace keel::host
