// What an operator's maker is given: a node's attributes, and where its values are in one plan.
#pragma once

#include <string_view>
#include <vector>

#include "base/program_node.h"
#include "drivers/gpu/operand.h"

namespace keel::gpu {

class Node {
 public:
  // `values` has an operand for each of the program's.
  Node(const keel_program_node& node, std::span<const Operand> values) : node_(&node), values_(values) {}

  [[nodiscard]] std::string_view name() const { return node_->schema->name; }
  [[nodiscard]] const keel_program_node& description() const { return *node_; }
  [[nodiscard]] AttrView attrs() const { return attrs_of(*node_); }
  [[nodiscard]] int64_t integer(std::string_view attr) const { return attrs().integer(attr); }
  [[nodiscard]] float real(std::string_view attr) const { return static_cast<float>(attrs().real(attr)); }
  [[nodiscard]] std::string_view text(std::string_view attr) const { return attrs().text(attr); }
  [[nodiscard]] std::span<const int64_t> ints(std::string_view attr) const { return attrs().ints(attr); }

  // An input or an output. It is absent if it was not given, or if the schema has no such port.
  [[nodiscard]] Operand operator[](std::string_view port) const;
  // The same node with another operand at a port, for a maker that is made of others.
  [[nodiscard]] Node with(std::string_view port, const Operand& operand) const;
  // By position, as the entries of a variadic port need.
  [[nodiscard]] size_t input_count() const { return node_->input_count; }
  [[nodiscard]] size_t output_count() const { return node_->output_count; }
  [[nodiscard]] Operand input(size_t index) const { return operand(node_->inputs[index]); }
  [[nodiscard]] Operand output(size_t index) const { return operand(node_->outputs[index]); }

 private:
  [[nodiscard]] Operand operand(int32_t value) const { return value < 0 ? Operand() : values_[value]; }

  const keel_program_node* node_;
  std::span<const Operand> values_;
  std::vector<std::pair<std::string_view, Operand>> replaced_;
};

}  // namespace keel::gpu
