// From a graph as it was built to a program: a schema for its ports, and only the nodes that matter.
#include <algorithm>
#include <deque>

#include "ops/graph/graph.h"
#include "ops/graph/symbols.h"

namespace keel {
namespace {

// An operator whose schema owns its texts.
struct Interface : Operator {
  void add(std::vector<keel_port>& ports, const std::string& name, std::string shape, keel_dtype dtype,
           uint32_t flags) {
    const char* kept_name = texts.emplace_back(name).c_str();
    ports.push_back(Port{kept_name, KEEL_DTYPE_BIT(dtype), texts.emplace_back(std::move(shape)).c_str(), "", flags});
  }

  std::deque<std::string> texts;
  std::vector<keel_port> inputs;
  std::vector<keel_port> outputs;
};

void drop_dead_work(Program& program) {
  std::vector<bool> live(program.values.size());
  const auto keep = [&](int32_t value) {
    for (; value != kAbsent && !live[value]; value = program.values[value].source) live[value] = true;
  };
  std::ranges::for_each(program.ports, keep);

  std::vector<Node> kept;
  for (auto node = program.nodes.rbegin(); node != program.nodes.rend(); ++node) {
    const auto needed = [&](int32_t output) {
      return output != kAbsent && (live[output] || program.values[output].origin == Value::Origin::version);
    };
    if (std::ranges::none_of(node->outputs, needed)) continue;
    for (size_t i = 0; i < node->outputs.size(); ++i) {
      if (!needed(node->outputs[i]) && (node->op->schema.outputs[i].flags & KEEL_PORT_OPTIONAL)) {
        node->outputs[i] = kAbsent;
      }
    }
    std::ranges::for_each(node->outputs, keep);
    std::ranges::for_each(node->inputs, keep);
    kept.push_back(std::move(*node));
  }
  std::ranges::reverse(kept);
  program.nodes = std::move(kept);
  for (size_t i = 0; i < live.size(); ++i) {
    if (!live[i]) program.values[i] = {};
  }
}

}  // namespace

Program Graph::compile() {
  const std::lock_guard lock(mutex_);
  if (outputs_.empty() && state_.empty()) refuse("graph: expected an output or some state, got neither");
  const auto interface = std::make_shared<Interface>();
  Program program{.interface = interface, .is_graph = true, .symbols = symbols_, .values = values_, .nodes = nodes_};
  const auto add_ports = [&](const std::vector<NamedPort>& named, std::vector<keel_port>& ports, uint32_t flags) {
    for (const auto& [name, value] : named) {
      const Type& type = values_[value].layout.type;
      interface->add(ports, name, shape_pattern(type, symbols_), type.dtype, flags);
      program.ports.push_back(value);
    }
  };
  add_ports(inputs_, interface->inputs, 0);
  add_ports(outputs_, interface->outputs, 0);
  add_ports(state_, interface->outputs, KEEL_PORT_IN_PLACE);
  interface->schema = make_schema("graph", "A compiled graph.", interface->inputs, interface->outputs, {});
  drop_dead_work(program);
  return program;
}

}  // namespace keel
