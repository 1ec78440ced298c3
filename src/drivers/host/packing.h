// Which of a program's constants are packed into panels, and the memory that holds them.
#pragma once

#include <deque>

#include "drivers/host/memory.h"
#include "drivers/host/node.h"
#include "drivers/host/panels.h"

namespace keel::host {

class Packing {
 public:
  // Packs the constants that products read, and says so in `sources`. Constants with the same elements share one copy.
  // Sets `args.unused` for those that nothing else reads.
  void pack(const Simd& simd, const keel_prepare_args& args, std::span<Source> sources);

 private:
  std::deque<PackedWeight> weights_;
  Memory memory_;  // Holds them all, in the order of their use.
};

}  // namespace keel::host
