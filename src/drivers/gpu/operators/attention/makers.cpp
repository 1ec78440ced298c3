#include "drivers/gpu/makers.h"

namespace keel::gpu {

std::span<const Maker> attention_makers() { return {}; }
std::span<const Shortcut> attention_shortcuts() { return {}; }

}  // namespace keel::gpu
