#include "ops/cost.h"

namespace keel {

bool cost_varies(const Node& /*node*/) { return false; }

Cost cost_of(const Node& /*node*/, std::span<const CostOperand> inputs, std::span<const CostOperand> outputs) noexcept {
  Cost cost;
  for (const auto operands : {inputs, outputs}) {
    for (const CostOperand& operand : operands) {
      if (operand.moved && present(operand.layout.type)) cost.bytes += dense_bytes(operand.layout.type);
    }
  }
  return cost;
}

}  // namespace keel
