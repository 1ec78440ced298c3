#include "drivers/host/node.h"

namespace keel::host {
namespace {

int32_t value_at(const keel_port* ports, const int32_t* values, size_t count, std::string_view name) {
  for (size_t i = 0; i < count; ++i) {
    if (ports[i].name == name) return values[i];
  }
  return -1;
}

}  // namespace

int32_t input_value(const keel_program_node& node, std::string_view port) {
  return value_at(node.schema->inputs, node.inputs, node.input_count, port);
}

Operand Node::operator[](std::string_view port) const {
  for (const auto& [name, operand] : replaced_) {
    if (name == port) return operand;
  }
  const int32_t value = input_value(node_, port);
  return operand(value >= 0 ? value : value_at(node_.schema->outputs, node_.outputs, node_.output_count, port));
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
  const int32_t value = input_value(node_, port);
  return value < 0 ? Source{} : sources_[value];
}

}  // namespace keel::host
