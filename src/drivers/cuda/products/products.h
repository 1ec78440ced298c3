// Large products through cuBLASLt, and the layers of a prompt that pass bf16 from one to the next.
#pragma once

#include "drivers/gpu/makers.h"

namespace keel::cuda {

std::span<const gpu::Shortcut> library_shortcuts();

}  // namespace keel::cuda
