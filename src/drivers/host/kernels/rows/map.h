// The kernel of every operator that computes each element from the same element of its operands.
#pragma once

#include <functional>

#include "drivers/host/node.h"
#include "drivers/host/simd/elements.h"

namespace keel::host {

// A tensor, which is broadcast and converted to `dtype`. If it is absent, `scalar` stands in for it.
struct MapOperand {
  Operand tensor;
  keel_dtype dtype;
  double scalar = 0;
};

struct Map {
  std::vector<MapOperand> operands;  // At most three.
  keel_dtype result;                 // What `function` gives, which is converted to the output's type.
  int64_t tile_elements;
  std::function<void(Sources from, Sink<void> to, int64_t count)> function;
};

// The output is the node's first.
std::unique_ptr<Kernel> make_map(const Node& node, Map map);

}  // namespace keel::host
