#include "drivers/gpu/node.h"

namespace keel::gpu {

int32_t value_at(const keel_program_node& node, std::string_view port) {
  for (size_t i = 0; i < node.input_count; ++i) {
    if (node.schema->inputs[i].name == port) return node.inputs[i];
  }
  for (size_t i = 0; i < node.output_count; ++i) {
    if (node.schema->outputs[i].name == port) return node.outputs[i];
  }
  return -1;
}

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
