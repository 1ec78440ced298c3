#include "ops/graph/graph.h"

#include <algorithm>

#include "ops/graph/symbols.h"
#include "ops/signature.h"

namespace keel {
namespace {

constexpr int32_t kNew = -2;

constexpr keel_value handle_of(int32_t index) { return index + 1; }

}  // namespace

// Holds the graph's lock, and takes back what was appended if an exception ends it.
class Graph::Change {
 public:
  explicit Change(Graph& graph) : lock_(graph.mutex_), graph_(graph) {}
  Change(const Change&) = delete;
  Change& operator=(const Change&) = delete;
  ~Change() {
    if (std::uncaught_exceptions() == exceptions_) return;
    graph_.symbols_.resize(symbols_);
    graph_.values_.resize(values_);
    graph_.drafts_.resize(values_);
    graph_.nodes_.resize(nodes_);
    graph_.inputs_.resize(inputs_);
    graph_.outputs_.resize(outputs_);
    graph_.state_.resize(state_);
  }

 private:
  std::lock_guard<std::mutex> lock_;
  Graph& graph_;
  int exceptions_ = std::uncaught_exceptions();
  size_t symbols_ = graph_.symbols_.size();
  size_t values_ = graph_.values_.size();
  size_t nodes_ = graph_.nodes_.size();
  size_t inputs_ = graph_.inputs_.size();
  size_t outputs_ = graph_.outputs_.size();
  size_t state_ = graph_.state_.size();
};

int32_t Graph::index_of(keel_value value, std::string_view argument) const {
  if (value < 1 || value > std::ssize(values_)) {
    refuse("{}: expected one of this graph's {} values, got {}", argument, values_.size(), value);
  }
  return value - 1;
}

int32_t Graph::readable(keel_value value, std::string_view argument) const {
  const int32_t index = index_of(value, argument);
  const Draft& root = drafts_[values_[index].root];
  if (drafts_[index].version != root.latest) {
    refuse("{}: expected the latest version of the state '{}', got one that a node has since updated", argument,
           root.name);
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
              {.version = version});
}

int32_t Graph::push_copy(int32_t source) {
  const keel_attr cast{.name = "op", .kind = KEEL_ATTR_TEXT, .text = "cast"};
  const Operator& op = find_operator("elementwise");
  return push_node({.op = &op, .attrs = bind_attrs(attrs_of(op.schema), {&cast, 1}, "", ""), .inputs = {source}},
                   {&kNew, 1})[0];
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
  const std::vector<Type> types =
      explain([&] { return node.label; },
              [&] {
                for (size_t i = 0; i < schema.output_count; ++i) {
                  const keel_port& port = schema.outputs[i];
                  if (node.outputs[i] == kNew && (port.flags & KEEL_PORT_IN_PLACE)) {
                    refuse("targets: '{}' is updated in place, so its target must be state", port.name);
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
      output = push({.origin = Value::Origin::computed, .layout = {types[i]}}, {});
      if (wanted) results[i] = output;
    }
  }
  node.values_end = values_.size();
  nodes_.push_back(std::move(node));
  for (const int32_t result : results) {
    if (result != kAbsent) drafts_[values_[result].root].latest = drafts_[result].version;
  }
  return results;
}

int32_t Graph::add_port(std::vector<NamedPort>& ports, std::string_view name, keel_dtype dtype,
                        std::string_view shape) {
  const Change change(*this);
  check_new_name(name);
  const Type type = make_type(dtype, parse_shape(shape, symbols_, true));
  check_open_type(type);
  const int32_t index = push({.origin = Value::Origin::port, .layout = {type}},
                             {.name = std::string(name), .is_state = &ports == &state_});
  ports.push_back({std::string(name), index});
  port_names_.emplace(name);
  return index;
}

keel_value Graph::add_input(std::string_view name, keel_dtype dtype, std::string_view shape) {
  return handle_of(add_port(inputs_, name, dtype, shape));
}

keel_value Graph::add_state(std::string_view name, keel_dtype dtype, std::string_view shape) {
  return handle_of(add_port(state_, name, dtype, shape));
}

keel_value Graph::add_constant(std::string_view name, const Tensor& tensor) {
  const Change change(*this);
  return handle_of(push_constant(std::string(name), Ref(tensor)));
}

std::vector<keel_value> Graph::add_node(const Operator& op, std::span<const keel_attr> attrs,
                                        std::span<const keel_value> inputs, std::span<const keel_value> targets) {
  const Change change(*this);
  Node node{.op = &op, .attrs = bind_attrs(attrs_of(op.schema), attrs, "attrs", op.schema.name)};
  for (const keel_value input : inputs) {
    node.inputs.push_back(input == KEEL_VALUE_NONE ? kAbsent : readable(input, "inputs"));
  }
  std::vector<int32_t> places;
  for (const keel_value target : targets) {
    if (target == KEEL_VALUE_NEW || target == KEEL_VALUE_NONE) {
      places.push_back(target == KEEL_VALUE_NEW ? kNew : kAbsent);
      continue;
    }
    places.push_back(readable(target, "targets"));
    if (!drafts_[values_[places.back()].root].is_state) {
      refuse("targets: expected state or a view of it, got the value {}, which is assigned once", target);
    }
  }
  std::vector<keel_value> results = push_node(std::move(node), places);
  results.resize(targets.size());
  std::ranges::transform(results, results.begin(), handle_of);
  return results;
}

keel_value Graph::add_reshape(keel_value value, std::string_view shape) {
  const Change change(*this);
  int32_t source = readable(value, "value");
  const Type from = values_[source].layout.type;
  const Type type = reshaped_open_type(from, parse_shape(shape, symbols_, false));
  if (const Ref<const Tensor> constant = values_[source].constant) {
    const bool concrete = std::ranges::none_of(dims(type), [](int64_t size) { return size < 0; });
    if (const auto layout = concrete ? reshape(constant->layout(), type) : std::nullopt) {
      return handle_of(push_constant(drafts_[source].name, constant->view({*layout})));
    }
    source = push_copy(source);
  } else if (!drafts_[source].dense && !only_splits_axes(from, type)) {
    source = push_copy(source);
  }
  return handle_of(push_view(source, type, Reshape{{type.shape, type.shape + type.rank}}, drafts_[source].dense));
}

keel_value Graph::add_slice(keel_value value, const Slice& range) {
  const Change change(*this);
  const int32_t source = readable(value, "value");
  if (const Ref<const Tensor> constant = values_[source].constant) {
    return handle_of(push_constant(drafts_[source].name, constant->view(slice(constant->layout(), range))));
  }
  const Type type = sliced_type(values_[source].layout.type, range);
  const bool dense = drafts_[source].dense && resolve_axis(range.axis, type.rank) == 0 && range.step == 1;
  return handle_of(push_view(source, type, range, dense));
}

keel_value Graph::add_permute(keel_value value, std::span<const int64_t> axes) {
  const Change change(*this);
  const int32_t source = readable(value, "value");
  const Layout layout = permute(values_[source].layout, axes);
  if (const Ref<const Tensor> constant = values_[source].constant) {
    return handle_of(push_constant(drafts_[source].name, constant->view({layout})));
  }
  return handle_of(push_view(source, layout.type, Permute{{axes.begin(), axes.end()}}, false));
}

void Graph::add_output(std::string_view name, keel_value value) {
  const Change change(*this);
  check_new_name(name);
  int32_t index = readable(value, "value");
  // Only a node's own result can be written straight into the caller's tensor.
  if (values_[index].origin != Value::Origin::computed || drafts_[index].is_output) index = push_copy(index);
  outputs_.push_back({std::string(name), index});
  port_names_.emplace(name);
  drafts_[index].is_output = true;
}

Type Graph::type_of(keel_value value) {
  const std::lock_guard lock(mutex_);
  Type type = values_[index_of(value, "value")].layout.type;
  for (int64_t& size : type.shape) size = std::max(size, kOpenSize);
  return type;
}

}  // namespace keel
