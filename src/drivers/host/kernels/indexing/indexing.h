// Moving, reducing, sorting and choosing elements.
#pragma once

#include "drivers/host/kernels/kernels.h"

namespace keel::host {

std::unique_ptr<Kernel> make_gather(const Node& node);
std::unique_ptr<Kernel> make_topk_topp_sampling(const Node& node);

inline constexpr Maker kIndexingMakers[] = {
    {"gather", make_gather},
    {"topk_topp_sampling", make_topk_topp_sampling},
};

}  // namespace keel::host
