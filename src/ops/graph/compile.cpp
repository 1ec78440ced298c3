// From a graph as it was built to a program, with only the nodes that matter.
#include <algorithm>

#include "ops/graph/graph.h"

namespace keel {
namespace {

void drop_dead_work(Program& program) {
  std::vector<bool> live(program.values.size());
  const auto keep = [&](int32_t value) {
    for (; value != kAbsent && !live[value]; value = program.values[value].source) live[value] = true;
  };
  std::ranges::for_each(program.ports, keep);
  for (const Expectation& expectation : program.expectations) keep(expectation.value);

  std::vector<Node> kept;
  for (auto node = program.nodes.rbegin(); node != program.nodes.rend(); ++node) {
    const auto needed = [&](int32_t output) {
      return output != kAbsent && (live[output] || program.values[output].origin == Value::Origin::version);
    };
    // Other ranks count on a collective, whatever this one does with it.
    if (!node->op->is_collective() && std::ranges::none_of(node->outputs, needed)) continue;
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
  for (const auto& [dense, source] : copies_) {
    copy_strided(dense->address(), dense->layout(), source->address(), source->layout());
    source->storage().trim();
  }
  copies_.clear();
  Program program{interface(), true, symbols_, values_, nodes_, expectations_};
  for (const std::vector<NamedPort>* ports : {&inputs_, &outputs_, &state_}) {
    for (const NamedPort& port : *ports) program.ports.push_back(port.value);
  }
  drop_dead_work(program);
  return program;
}

}  // namespace keel
