// Operators that involve other ranks. These lay the tensors out and do the arithmetic, and a route moves the data.
#pragma once

#include "base/collective.h"
#include "drivers/gpu/steps.h"

namespace keel::gpu {

// A collective between two dense and aligned tensors. They are apart, unless they are the very same and all parts are
// equal.
struct Transfer {
  struct Run {
    int64_t first;
    int64_t count;
  };

  // In elements. There is one run for all ranks, or one for each; or none, where a rank has no source.
  [[nodiscard]] std::vector<Run> sent() const;
  [[nodiscard]] std::vector<Run> received() const;

  const keel_driver_group& group;
  Collective call;
  Operand source;
  Operand target;
};

// Adds the steps that carry a transfer out.
using Route = void (*)(Steps& steps, const Transfer& transfer);

// For any node that collective_makers() names.
void plan_collective(Steps& steps, const Node& node, Route route);

}  // namespace keel::gpu
