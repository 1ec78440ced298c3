// Nesting inlines: the callee's steps are replayed on the caller's values, with the caller's sizes for its symbols.
#include <algorithm>

#include "base/parsing.h"
#include "ops/graph/graph.h"
#include "ops/graph/symbols.h"
#include "ops/signature.h"

namespace keel {
namespace {

// A graph as it stood, so that no two locks are ever held and a graph can nest itself.
struct Callee {
  std::vector<std::shared_ptr<const GraphStep>> steps;
  std::vector<keel_value> state_of;  // By value: the state or updated result that it lies in, or none.
  std::vector<std::string>
      reshaped;  // By value: its shape, as a reshape would give it. The callee may have worked out a -1.
  std::string_view prefix;
  size_t inputs;
  size_t outputs;
  size_t state;
};

}  // namespace

class Graph::Inliner {
 public:
  Inliner(Graph& graph, const Callee& callee, std::span<const keel_value> inputs, std::span<const keel_value> targets)
      : graph_(graph), callee_(callee), inputs_(inputs), targets_(targets), mapped_(callee.state_of.size()) {
    if (inputs.size() != callee.inputs) {
      refuse("input_count: expected the callee's {} inputs, got {}", callee.inputs, inputs.size());
    }
    if (targets.size() != callee.outputs + callee.state) {
      refuse("output_count: expected the callee's {} outputs and {} of state, got {}", callee.outputs, callee.state,
             targets.size());
    }
    for (const keel_value input : inputs) (void)graph.readable(input, "inputs");
    for (size_t i = 0; i < targets.size(); ++i) {
      const bool placed = targets[i] != KEEL_VALUE_NEW && targets[i] != KEEL_VALUE_NONE;
      if (placed ? !graph.updatable(graph.readable(targets[i], "targets")) : i >= callee.outputs) {
        refuse("targets: expected state, a result or a view of one at {}, got the value {}", i, targets[i]);
      }
      if (placed) target_roots_.insert(root_of(targets[i]));
    }
  }

  std::vector<keel_value> run() {
    for (const auto& step : callee_.steps) replay(*step);
    for (size_t i = 0; i < callee_.outputs; ++i) {
      if (targets_[i] > 0) graph_.apply(copy_step(results_[i], renewed(targets_[i])));
    }
    results_.resize(targets_.size());
    for (size_t i = 0; i < targets_.size(); ++i) {
      if (targets_[i] == KEEL_VALUE_NONE) results_[i] = KEEL_VALUE_NONE;
      if (targets_[i] > 0) results_[i] = renewed(handle_of(root_of(targets_[i])));
    }
    return results_;
  }

 private:
  void replay(const GraphStep& original) {
    using enum GraphStep::Kind;
    if (original.kind == input) return pass(original, inputs_[inputs_passed_++]);
    if (original.kind == state) return pass(original, targets_[callee_.outputs + state_passed_++]);
    if (original.kind == expect) return bind(original, use(original.inputs[0]));
    if (original.kind == output) {
      const keel_value value = use(original.inputs[0]);
      const keel_value target = targets_[results_.size()];
      // An output that is a part of something else would change with it.
      const bool shared = callee_.state_of[original.inputs[0]] || graph_.in_state(value - 1) || is_target(value);
      return results_.push_back(shared && target != KEEL_VALUE_NONE ? snapshot(value) : value);
    }

    GraphStep step = original;
    for (keel_value& value : step.inputs) value = value > 0 ? use(value) : value;
    for (keel_value& value : step.targets) value = value > 0 ? use(value) : value;
    if (step.kind == reshape) step.shape = substituted(callee_.reshaped[step.results[0]]);
    if (step.kind == constant) step.name.insert(0, callee_.prefix);
    const std::vector<keel_value> results = graph_.apply(std::move(step));
    for (size_t i = 0; i < results.size(); ++i) {
      const keel_value own = original.results[i];
      if (own == KEEL_VALUE_NONE) continue;
      const keel_value own_state = callee_.state_of[own];
      // An update gives all of the callee's state, which may be only a part of the caller's.
      mapped_[own] = original.kind == node && original.targets[i] > 0 ? mapped_[own_state] : results[i];
      // The caller's sizes may make a view of what was a copy, which later updates must not change.
      if (original.kind == reshape && !own_state && callee_.state_of[original.inputs[0]] &&
          root_of(results[i]) == root_of(mapped_[original.inputs[0]])) {
        mapped_[own] = snapshot(results[i]);
      }
    }
  }

  void pass(const GraphStep& port, keel_value argument) {
    const Type& type = graph_.values_[argument - 1].layout.type;
    if (type.dtype != port.dtype)
      refuse("'{}': expected {}, got {}", port.name, dtype_name(port.dtype), describe(type));
    bind(port, argument);
  }

  // Gives the symbols in `step.shape` their meaning here, and has the graph check what is not yet known to hold.
  void bind(const GraphStep& step, keel_value value) {
    const std::string actual = shape_pattern(graph_.values_[value - 1].layout.type, graph_.symbols_);
    const std::vector<std::string_view> given = split(actual);
    const std::vector<std::string_view> wanted = split(step.shape, kShapeSeparators);
    for (size_t axis = 0; axis < wanted.size(); ++axis) {
      if (parse_integer(wanted[axis]) || symbols_.contains(wanted[axis])) continue;
      const bool known = axis < given.size() && given[axis] != "?";
      symbols_.emplace(wanted[axis], known ? std::string(given[axis]) : new_symbol());
    }
    const std::string shape = substituted(step.shape);
    GraphStep check{.kind = GraphStep::Kind::expect, .name = step.name, .shape = shape, .inputs = {value}};
    mapped_[step.results[0]] = shape == actual ? value : graph_.apply(std::move(check))[0];
  }

  std::string new_symbol() {
    for (next_symbol_ = std::max(next_symbol_, graph_.symbols_.size());;) {
      std::string name = format("${}", next_symbol_++);
      if (std::ranges::find(graph_.symbols_, name) == graph_.symbols_.end()) return name;
    }
  }

  [[nodiscard]] std::string substituted(std::string_view shape) const {
    std::string text;
    for (const std::string_view word : split(shape, kShapeSeparators)) {
      const auto symbol = symbols_.find(word);
      append_item(text, symbol == symbols_.end() ? word : symbol->second, " ");
    }
    return text;
  }

  // The callee was right to use its state here, even if an update to another part has since outdated the caller's.
  keel_value use(keel_value own) {
    if (callee_.state_of[own]) mapped_[own] = renewed(mapped_[own]);
    return mapped_[own];
  }

  keel_value renewed(keel_value value) {
    return graph_.is_stale(value - 1) ? graph_.apply({.kind = GraphStep::Kind::renew, .inputs = {value}})[0] : value;
  }

  keel_value snapshot(keel_value value) { return graph_.apply(copy_step(value, KEEL_VALUE_NEW))[0]; }

  [[nodiscard]] int32_t root_of(keel_value value) const { return graph_.values_[value - 1].root; }
  [[nodiscard]] bool is_target(keel_value value) const { return target_roots_.contains(root_of(value)); }

  Graph& graph_;
  const Callee& callee_;
  std::span<const keel_value> inputs_;
  std::span<const keel_value> targets_;
  std::set<int32_t> target_roots_;
  size_t inputs_passed_ = 0;
  size_t state_passed_ = 0;
  size_t next_symbol_ = 0;
  std::vector<keel_value> mapped_;  // The caller's value for each of the callee's.
  std::map<std::string, std::string, std::less<>> symbols_;
  std::vector<keel_value> results_;
};

std::vector<keel_value> Graph::add_call(Graph& callee, std::span<const keel_value> inputs,
                                        std::span<const keel_value> targets, std::string_view prefix) {
  std::unique_lock lock(callee.mutex_);
  Callee frozen{callee.record_.steps,   {KEEL_VALUE_NONE},   {""}, prefix, callee.inputs_.size(),
                callee.outputs_.size(), callee.state_.size()};
  for (const Value& value : callee.values_) {
    const Draft& root = callee.drafts_[value.root];
    frozen.state_of.push_back(root.is_state || root.latest > 0 ? handle_of(value.root) : KEEL_VALUE_NONE);
    frozen.reshaped.push_back(shape_pattern(value.layout.type, callee.symbols_, "-1"));
  }
  lock.unlock();

  const Change change(*this);
  Inliner inliner(*this, frozen, inputs, targets);
  return explain([] { return "callee"; }, [&] { return inliner.run(); });
}

}  // namespace keel
