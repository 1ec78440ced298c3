// The route that every device has: through the host's memory, a piece at a time, and the host's own collectives.
//
// So the results have the host's bits, and ranks that disagree, die or are late are met as they are there.
#pragma once

#include "drivers/gpu/operators/collectives/collectives.h"

namespace keel::gpu {

void through_host(Steps& steps, const Transfer& transfer);

// The body of that route's one host step, for a route that chooses only as it runs.
int32_t stage(const Transfer& transfer, Stream& stream, const Frame& frame, const keel_launch_args& args);

}  // namespace keel::gpu
