// Collectives through NCCL, for groups whose ranks each have a GPU of their own. Other groups go through the host.
#pragma once

#include "drivers/gpu/makers.h"

namespace keel::cuda {

std::span<const gpu::Shortcut> group_shortcuts();

}  // namespace keel::cuda
