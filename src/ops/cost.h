// The least arithmetic and memory traffic that a node needs, which traces hold its time against.
#pragma once

#include <span>

#include "ops/program.h"

namespace keel {

// Either is 0 if it is not known.
struct Cost {
  int64_t flops = 0;
  int64_t bytes = 0;
};

// One port of a node, in a plan.
struct CostOperand {
  Layout layout{};                   // KEEL_DTYPE_NONE if it is absent.
  const std::byte* first = nullptr;  // Its elements, where the host can read them. They are not to be trusted.
  bool moved = true;  // False for a value that fusion keeps out of memory, or that its step has already read.
};

// Whether the cost depends on values, as attention's does on the lengths. If so it is asked for at every run.
bool cost_varies(const Node& node);
// The operands are in schema order. It saturates, and never fails.
Cost cost_of(const Node& node, std::span<const CostOperand> inputs, std::span<const CostOperand> outputs) noexcept;

}  // namespace keel
