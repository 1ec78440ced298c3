// Linear layers for the few rows of a generation step, fused with the norm before them and the gate after.
#pragma once

#include "drivers/gpu/makers.h"

namespace keel::cuda {

std::span<const gpu::Shortcut> decode_shortcuts();

}  // namespace keel::cuda
