// keel run --bind: which processors each rank keeps to.
#pragma once

#include <sched.h>

#include <array>
#include <vector>

namespace keel::tool {

using ProcessorSet = std::array<cpu_set_t, 8>;  // One holds only 1024.

// Divides the processors that this thread may use, and keeps those of one core, and of one package, together. With too
// few, neighbouring ranks share one.
std::vector<ProcessorSet> divide_processors(int ranks);

// What a context on the host gets by default.
size_t host_threads();

}  // namespace keel::tool
