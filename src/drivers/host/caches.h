// What the sizes of this machine's caches mean for a kernel.
#pragma once

#include "drivers/host/node.h"

namespace keel::host {

// For a kernel that writes so many bytes once, in order, on all of the node's lanes.
Reach reach_for(const Node& node, int64_t bytes);
inline Reach reach_for(const Node& node, const Operand& result) {
  return reach_for(node, dense_bytes(result.layout.type));
}

// For what Matrix::target gave, when it is computed from `x`.
inline Sink<float> sink_for(float* target, const float* spare, const float* x, Reach reach) {
  return {target, target == spare ? Reach::near : target == x ? unstreamed(reach) : reach};
}

}  // namespace keel::host
