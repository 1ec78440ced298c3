#include "drivers/gpu/makers.h"

namespace keel::gpu {

std::span<const Maker> product_makers() { return {}; }
std::span<const Shortcut> product_shortcuts() { return {}; }

}  // namespace keel::gpu
