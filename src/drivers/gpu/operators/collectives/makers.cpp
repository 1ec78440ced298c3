#include "drivers/gpu/makers.h"

namespace keel::gpu {

std::span<const Maker> collective_makers() { return {}; }

}  // namespace keel::gpu
