// Copies of the constants that would otherwise keep a whole model file in memory.
#pragma once

#include "drivers/host/memory.h"
#include "drivers/host/node.h"

namespace keel::host {

// Copies those that are still in use, points `sources` at the copies, and marks the originals unused.
Memory own_constants(const keel_prepare_args& args, std::span<Source> sources);

}  // namespace keel::host
