// Moving, reducing, sorting and choosing elements.
#pragma once

#include "drivers/host/kernels/kernels.h"

namespace keel::host {

std::unique_ptr<Kernel> make_as_strided(const Node& node);
std::unique_ptr<Kernel> make_concat(const Node& node);
std::unique_ptr<Kernel> make_cumsum(const Node& node);
std::unique_ptr<Kernel> make_gather(const Node& node);
std::unique_ptr<Kernel> make_gating(const Node& node);
std::unique_ptr<Kernel> make_moe_combine(const Node& node);
std::unique_ptr<Kernel> make_multinomial(const Node& node);
std::unique_ptr<Kernel> make_reduce(const Node& node);
std::unique_ptr<Kernel> make_scatter(const Node& node);
std::unique_ptr<Kernel> make_slice(const Node& node);
std::unique_ptr<Kernel> make_split(const Node& node);
std::unique_ptr<Kernel> make_top_k(const Node& node);
std::unique_ptr<Kernel> make_topk_topp_sampling(const Node& node);
std::unique_ptr<Kernel> make_transpose(const Node& node);

inline constexpr Maker kIndexingMakers[] = {
    {"as_strided", make_as_strided},
    {"concat", make_concat},
    {"cumsum", make_cumsum},
    {"gather", make_gather},
    {"gating", make_gating},
    {"moe_combine", make_moe_combine},
    {"multinomial", make_multinomial},
    {"reduce", make_reduce},
    {"scatter", make_scatter},
    {"slice", make_slice},
    {"split", make_split},
    {"top_k", make_top_k},
    {"topk_topp_sampling", make_topk_topp_sampling},
    {"transpose", make_transpose},
};

}  // namespace keel::host
