#include "drivers/gpu/makers.h"

namespace keel::gpu {

Wiring::Wiring(const keel_prepare_args& args)
    : nodes_(args.nodes, args.node_count), roots_(args.value_count), last_uses_(args.value_count) {
  for (int32_t value = 0; value < std::ssize(roots_); ++value) {
    const int32_t source = args.values[value].source;
    roots_[value] = source < 0 ? value : roots_[source];
    if (args.values[value].flags != 0) last_uses_[roots_[value]] = SIZE_MAX;
  }
  for (size_t index = 0; index < nodes_.size(); ++index) {
    const keel_program_node& node = nodes_[index];
    for (const auto ports : {std::span(node.inputs, node.input_count), std::span(node.outputs, node.output_count)}) {
      for (const int32_t value : ports) {
        if (value >= 0) last_uses_[roots_[value]] = std::max(last_uses_[roots_[value]], index);
      }
    }
  }
}

bool Wiring::is(size_t node, std::string_view name) const {
  return node < nodes_.size() && nodes_[node].schema->name == name;
}

AttrView Wiring::attrs(size_t node) const { return attrs_of(nodes_[node]); }

int32_t Wiring::value(size_t node, std::string_view port) const { return value_at(nodes_[node], port); }

int32_t Wiring::root(size_t node, std::string_view port) const {
  const int32_t found = value(node, port);
  return found < 0 ? found : roots_[found];
}

bool Wiring::dies_by(size_t node, std::string_view port, size_t last) const {
  const int32_t found = value(node, port);
  return found < 0 || (roots_[found] == found && last_uses_[found] <= last);
}

}  // namespace keel::gpu
