// Attention on tensor cores, where `compute` permits bf16, by itself or with the rope and cache write before it.
#pragma once

#include "drivers/gpu/makers.h"

namespace keel::cuda {

std::span<const gpu::Shortcut> flash_shortcuts();

}  // namespace keel::cuda
