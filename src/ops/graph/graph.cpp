#include "ops/graph/graph.h"

#include <algorithm>

#include "ops/graph/symbols.h"
#include "ops/registry.h"
#include "ops/signature.h"
#include "ops/variadic.h"

namespace keel {
namespace {

constexpr int32_t kNew = -2;
// A step need not add a value, so values alone would not bound a graph that nests itself again and again.
constexpr size_t kMostSteps = 2 * KEEL_MAX_GRAPH_VALUES;

}  // namespace

Graph::Change::~Change() {
  if (std::uncaught_exceptions() == exceptions_) return;
  for (; graph_.updates_.size() > updates_; graph_.updates_.pop_back()) --graph_.drafts_[graph_.updates_.back()].latest;
  const auto drop_ports = [&](std::vector<NamedPort>& ports, size_t count) {
    for (; ports.size() > count; ports.pop_back()) graph_.port_names_.erase(ports.back().name);
  };
  drop_ports(graph_.inputs_, inputs_);
  drop_ports(graph_.outputs_, outputs_);
  drop_ports(graph_.state_, state_);
  graph_.record_.steps.resize(steps_);
  graph_.symbols_.resize(symbols_);
  graph_.values_.resize(values_);
  graph_.drafts_.resize(values_);
  graph_.nodes_.resize(nodes_);
  graph_.copies_.resize(copies_);
  graph_.expectations_.resize(expectations_);
}

int32_t Graph::index_of(keel_value value, std::string_view argument) const {
  if (value < 1 || value > std::ssize(values_)) {
    refuse("{}: expected one of this graph's {} values, got {}", argument, values_.size(), value);
  }
  return value - 1;
}

int32_t Graph::readable(keel_value value, std::string_view argument) const {
  const int32_t index = index_of(value, argument);
  if (is_stale(index)) {
    const Draft& root = drafts_[values_[index].root];
    refuse(
        "{}: expected the latest version of {}, got one that a node has since updated", argument,
        root.is_state ? format("the state '{}'", root.name) : format("the value {}", handle_of(values_[index].root)));
  }
  return index;
}

void Graph::check_new_name(std::string_view name) const {
  if (name.empty()) refuse("name: expected some text, got none");
  if (port_names_.contains(name)) refuse("name: '{}' already names an input, output or state", name);
}

int32_t Graph::push(Value value, Draft draft) {
  if (values_.size() == KEEL_MAX_GRAPH_VALUES) {
    fail(KEEL_LIMIT_EXCEEDED, "graph: it already has {} values, which is the limit", KEEL_MAX_GRAPH_VALUES);
  }
  const auto index = static_cast<int32_t>(values_.size());
  value.root = value.source == kAbsent ? index : values_[value.source].root;
  values_.push_back(std::move(value));
  drafts_.push_back(std::move(draft));
  return index;
}

int32_t Graph::push_constant(std::string name, Ref<const Tensor> tensor) {
  const Layout& layout = tensor->layout();
  return push({.origin = Value::Origin::constant, .layout = layout, .constant = std::move(tensor)},
              {.name = std::move(name)});
}

int32_t Graph::push_view(int32_t source, const Type& type, decltype(Value::view) view, bool dense) {
  return push({.origin = Value::Origin::view, .layout = {type}, .source = source, .view = std::move(view)},
              {.dense = dense, .version = drafts_[source].version});
}

int32_t Graph::push_version(int32_t source, int32_t version) {
  return push({.origin = Value::Origin::version, .layout = values_[source].layout, .source = source},
              {.dense = drafts_[source].dense, .version = version});
}

GraphStep Graph::copy_step(keel_value source, keel_value target) {
  GraphStep step{
      .kind = GraphStep::Kind::node, .op = find_operator("elementwise"), .inputs = {source}, .targets = {target}};
  step.attrs.add(kCast);
  return step;
}

// The user does not know of this copy, and so must not take an update of it for one of the original.
int32_t Graph::push_copy(int32_t source) {
  const int32_t copy = add_node(copy_step(handle_of(source), KEEL_VALUE_NEW))[0];
  drafts_[copy].updatable = false;
  return copy;
}

std::string Graph::label_of(const Node& node) const {
  std::string label = format("node {} ({}", nodes_.size(), node.op->schema.name);
  for (const int32_t input : node.inputs) {
    if (input != kAbsent && values_[input].constant) return format("{} with '{}')", label, drafts_[input].name);
  }
  return label + ")";
}

std::vector<int32_t> Graph::push_node(Node node, std::span<const int32_t> targets) {
  const keel_schema& schema = node.op->schema;
  node.inputs.resize(schema.input_count, kAbsent);
  node.outputs.assign(targets.begin(), targets.end());
  node.outputs.resize(schema.output_count, kAbsent);
  node.label = label_of(node);
  const auto types_of = [&](const std::vector<int32_t>& indices) {
    std::vector<Type> types(indices.size());
    std::ranges::transform(indices, types.begin(), [&](int32_t i) { return i < 0 ? Type{} : values_[i].layout.type; });
    return types;
  };
  const std::vector<Type> types = explain(
      [&] { return node.label; },
      [&] {
        for (size_t i = 0; i < schema.output_count; ++i) {
          const keel_port& port = schema.outputs[i];
          if (node.outputs[i] == kNew && (port.flags & KEEL_PORT_IN_PLACE)) {
            refuse("targets: '{}' is updated in place, so its target must be state or an earlier result", port.name);
          }
        }
        return infer_node(node, types_of(node.inputs), types_of(node.outputs));
      });

  std::vector<int32_t> results(schema.output_count, kAbsent);
  for (size_t i = 0; i < schema.output_count; ++i) {
    int32_t& output = node.outputs[i];
    if (output >= 0) {
      const int32_t root = values_[output].root;
      output = push_version(output, drafts_[root].latest + 1);
      results[i] = push_version(root, drafts_[root].latest + 1);
    } else if (output == kNew || !(schema.outputs[i].flags & KEEL_PORT_OPTIONAL)) {
      if (!present(types[i])) refuse("{}: these inputs give no '{}'", node.label, schema.outputs[i].name);
      check_open_type(types[i]);
      const bool wanted = output == kNew;
      output = push({.origin = Value::Origin::computed, .layout = {types[i]}}, {.updatable = true});
      if (wanted) results[i] = output;
    }
  }
  node.values_end = values_.size();
  nodes_.push_back(std::move(node));
  for (const int32_t result : results) {
    if (result == kAbsent || !is_stale(result)) continue;
    ++drafts_[updates_.emplace_back(values_[result].root)].latest;
  }
  return results;
}

int32_t Graph::add_port(std::vector<NamedPort>& ports, const GraphStep& step) {
  check_new_name(step.name);
  const Type type = make_type(step.dtype, parse_shape(step.shape, symbols_, ShapeUse::port));
  check_open_type(type);
  const int32_t index = push({.origin = Value::Origin::port, .layout = {type}},
                             {.name = step.name, .is_state = &ports == &state_, .updatable = &ports == &state_});
  ports.push_back({step.name, index});
  port_names_.emplace(step.name);
  return index;
}

std::vector<int32_t> Graph::add_node(const GraphStep& step) {
  const keel_schema& schema = step.op->schema;
  if (step.inputs.size() > most_entries(inputs_of(schema)) || step.targets.size() > most_entries(outputs_of(schema))) {
    refuse("{} has fewer ports than {} inputs and {} outputs", schema.name, step.inputs.size(), step.targets.size());
  }
  Node node{.op = spell_out(step.op, step.inputs.size(), step.targets.size()),
            .attrs = bind_attrs(attrs_of(schema), step.attrs.items(), "attrs", schema.name)};
  for (const keel_value input : step.inputs) {
    node.inputs.push_back(input == KEEL_VALUE_NONE ? kAbsent : readable(input, "inputs"));
  }
  std::vector<int32_t> places;
  for (const keel_value target : step.targets) {
    if (target == KEEL_VALUE_NEW || target == KEEL_VALUE_NONE) {
      places.push_back(target == KEEL_VALUE_NEW ? kNew : kAbsent);
      continue;
    }
    places.push_back(readable(target, "targets"));
    if (!updatable(places.back())) {
      refuse("targets: expected state, a node's result that is no output, or a view of one, got the value {}", target);
    }
  }
  std::vector<int32_t> results = push_node(std::move(node), places);
  results.resize(step.targets.size());
  return results;
}

int32_t Graph::add_reshape(int32_t source, std::string_view shape) {
  const Type from = values_[source].layout.type;
  const Type type = reshaped_open_type(from, parse_shape(shape, symbols_, ShapeUse::reshape));
  if (const Ref<const Tensor> constant = values_[source].constant) {
    const bool concrete = std::ranges::none_of(dims(type), [](int64_t size) { return size < 0; });
    if (const auto layout = concrete ? reshape(constant->layout(), type) : std::nullopt) {
      return push_constant(drafts_[source].name, constant->view({*layout}));
    }
    if (concrete && constant->processor().is_host()) {
      const Ref<const Tensor> dense = Tensor::allocate(constant->device(), from);
      copies_.push_back({dense, constant});
      return push_constant(drafts_[source].name, dense->view({dense_layout(type)}));
    }
    source = push_copy(source);
  } else if (!drafts_[source].dense && !only_splits_axes(from, type)) {
    source = push_copy(source);
  }
  return push_view(source, type, Reshape{{type.shape, type.shape + type.rank}}, drafts_[source].dense);
}

int32_t Graph::add_slice(int32_t source, const Slice& range) {
  if (const Ref<const Tensor> constant = values_[source].constant) {
    return push_constant(drafts_[source].name, constant->view(slice(constant->layout(), range)));
  }
  const Type type = sliced_type(values_[source].layout.type, range);
  const bool dense = drafts_[source].dense && resolve_axis(range.axis, type.rank) == 0 && range.step == 1;
  return push_view(source, type, range, dense);
}

int32_t Graph::add_permute(int32_t source, std::span<const int64_t> axes) {
  const Layout layout = permute(values_[source].layout, axes);
  if (const Ref<const Tensor> constant = values_[source].constant) {
    return push_constant(drafts_[source].name, constant->view({layout}));
  }
  return push_view(source, layout.type, Permute{{axes.begin(), axes.end()}}, false);
}

void Graph::add_output(const std::string& name, int32_t value) {
  check_new_name(name);
  // Only a node's own result can be written straight into the caller's tensor.
  if (values_[value].origin != Value::Origin::computed || !drafts_[value].updatable) value = push_copy(value);
  outputs_.push_back({name, value});
  port_names_.emplace(name);
  drafts_[value].updatable = false;
}

int32_t Graph::add_expectation(int32_t value, const GraphStep& step) {
  const Type& given = values_[value].layout.type;
  const Type wanted = make_type(given.dtype, parse_shape(step.shape, symbols_, ShapeUse::expectation));
  if (!types_agree(wanted, given)) refuse("'{}': expected {}, got {}", step.name, describe(wanted), describe(given));
  expectations_.push_back({value, wanted, values_.size(), step.name});
  if (values_[value].constant) return push_constant(drafts_[value].name, values_[value].constant);
  const int32_t result = push_version(value, drafts_[value].version);
  values_[result].layout.type = wanted;
  return result;
}

int32_t Graph::add_renewal(int32_t source) {
  if (!updatable(source)) refuse("value: expected one that can be updated");
  return push_version(source, drafts_[values_[source].root].latest);
}

std::vector<int32_t> Graph::perform(const GraphStep& step) {
  const auto source = [&] { return readable(step.inputs[0], "value"); };
  const std::vector<int64_t>& numbers = step.numbers;
  switch (step.kind) {
    using enum GraphStep::Kind;
    case input:
      return {add_port(inputs_, step)};
    case state:
      return {add_port(state_, step)};
    case constant:
      return {push_constant(step.name, step.tensor)};
    case node:
      return add_node(step);
    case reshape:
      return {add_reshape(source(), step.shape)};
    case slice:
      if (numbers.size() != 4) refuse("range: expected an axis, start, end and step, got {} numbers", numbers.size());
      return {add_slice(source(), {resolve_axis(numbers[0], values_[source()].layout.type.rank), numbers[1], numbers[2],
                                   numbers[3]})};
    case permute:
      return {add_permute(source(), numbers)};
    case output:
      add_output(step.name, source());
      break;
    case expect:
      return {add_expectation(index_of(step.inputs[0], "value"), step)};
    case renew:
      return {add_renewal(index_of(step.inputs[0], "value"))};
  }
  return {};
}

const std::vector<keel_value>& Graph::apply(GraphStep step) {
  if (record_.steps.size() == kMostSteps) {
    fail(KEEL_LIMIT_EXCEEDED, "graph: it has had {} additions, which is the limit", kMostSteps);
  }
  const auto kept = std::make_shared<GraphStep>(std::move(step));
  record_.steps.push_back(kept);
  kept->results = perform(*kept);
  for (keel_value& result : kept->results) result = handle_of(result);
  return kept->results;
}

std::vector<keel_value> Graph::add(GraphStep step) {
  const Change change(*this);
  return apply(std::move(step));
}

void Graph::set_metadata(std::span<const keel_attr> values) {
  decltype(record_.metadata) merged;
  for (const keel_attr& value : values) {
    if (*value.name == '\0') refuse("values: expected every entry to have a name, got an empty one");
    if (value.kind == KEEL_ATTR_HANDLE) refuse("values: '{}' is a handle; add a tensor as a constant", value.name);
    const auto [entry, is_new] = merged.try_emplace(value.name);
    if (!is_new) refuse("values: '{}' is given twice", value.name);
    entry->second.add(value);
  }
  const std::lock_guard lock(mutex_);
  for (const auto& entry : merged) record_.metadata.erase(entry.first);
  record_.metadata.merge(merged);
}

Type Graph::type_of(keel_value value) {
  const std::lock_guard lock(mutex_);
  return without_symbol(values_[index_of(value, "value")].layout.type);
}

GraphRecord Graph::record() {
  const std::lock_guard lock(mutex_);
  return record_;
}

}  // namespace keel
