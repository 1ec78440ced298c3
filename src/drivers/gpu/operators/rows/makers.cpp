#include "drivers/gpu/makers.h"

namespace keel::gpu {

std::span<const Maker> row_makers() { return {}; }
std::span<const Shortcut> row_shortcuts() { return {}; }

}  // namespace keel::gpu
