#include "drivers/host/node.h"

namespace keel::host {

Operand Node::operator[](std::string_view port) const {
  for (const auto& [name, operand] : replaced_) {
    if (name == port) return operand;
  }
  return operand(value_at(node_, port));
}

Operand Node::operand(int32_t value) const {
  if (value < 0) return {};
  const keel_placement& placement = placements_[value];
  std::byte* const constant = sources_[value].constant;
  const bool misaligned = constant
                              ? reinterpret_cast<uintptr_t>(constant) % dtype_size(placement.layout.type.dtype) != 0
                              : (placement.flags & KEEL_PLACEMENT_MISALIGNED) != 0;
  return {placement.layout, placement.buffer, placement.offset, constant, misaligned};
}

Source Node::source(std::string_view port) const {
  const int32_t value = value_at(node_, port);
  return value < 0 ? Source{} : sources_[value];
}

}  // namespace keel::host
