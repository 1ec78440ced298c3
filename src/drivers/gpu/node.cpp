#include "drivers/gpu/node.h"

namespace keel::gpu {

Operand Node::operator[](std::string_view port) const {
  for (const auto& [name, replacement] : replaced_) {
    if (name == port) return replacement;
  }
  return operand(value_at(*node_, port));
}

Node Node::with(std::string_view port, const Operand& operand) const {
  Node changed = *this;
  changed.replaced_.emplace(changed.replaced_.begin(), port, operand);
  return changed;
}

}  // namespace keel::gpu
