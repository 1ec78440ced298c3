// One addition to a graph. A graph keeps its steps: nesting replays them, and a file is a list of them.
#pragma once

#include <keel/graph.h>

#include <string>
#include <vector>

#include "device/tensor.h"
#include "ops/operator.h"

namespace keel {

struct GraphStep {
  enum class Kind : uint8_t {
    input,     // name, dtype, shape
    state,     // Likewise.
    constant,  // name, tensor
    node,      // op, attrs, inputs, targets
    reshape,   // One input, and shape.
    slice,     // One input, and numbers: the axis, start, end and step.
    permute,   // One input, and numbers: the axes.
    output,    // One input, and name.
    // Only nesting makes these two.
    expect,  // One input, which must have `shape`, and is given again with it. That may bring in symbols such as $1.
    renew,   // One input, of any version. Gives the same elements as they are now.
  };

  Kind kind;
  std::string name;
  keel_dtype dtype = KEEL_DTYPE_NONE;
  std::string shape;
  Ref<const Tensor> tensor;
  SharedOperator op;
  Attrs attrs;  // As given, so that a file names no attribute that it need not.
  std::vector<keel_value> inputs;
  std::vector<keel_value> targets;
  std::vector<int64_t> numbers;
  std::vector<keel_value> results;  // Filled in by the graph.
};

}  // namespace keel
