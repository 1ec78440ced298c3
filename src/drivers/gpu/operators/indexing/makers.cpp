#include "drivers/gpu/makers.h"

namespace keel::gpu {

std::span<const Maker> indexing_makers() { return {}; }

}  // namespace keel::gpu
