#include "ops/program.h"

#include <algorithm>

#include "ops/signature.h"

namespace keel {
namespace {

Type view_type(const Value& value, const Type& source, std::span<const int64_t> symbol_sizes) {
  if (const auto* range = std::get_if<Slice>(&value.view)) return slice(Layout{source}, *range).layout.type;
  if (const auto* order = std::get_if<Permute>(&value.view)) return permute(Layout{source}, order->axes).type;
  std::vector<int64_t> shape = std::get<Reshape>(value.view).shape;
  for (int64_t& size : shape) {
    if (size < kOpenSize) size = symbol_sizes[symbol_index(size)];
  }
  return explain([] { return "reshape"; }, [&] { return reshaped_type(source, shape); });
}

// Checks a graph's ports against their declarations.
std::vector<int64_t> bind_symbols(const Program& program, std::span<const Type> port_types) {
  const size_t input_count = program.schema().input_count;
  std::vector<Type> outputs(port_types.begin() + static_cast<ptrdiff_t>(input_count), port_types.end());
  Signature signature(*program.interface, {}, port_types.first(input_count), outputs);
  signature.infer();
  std::vector<int64_t> sizes(program.symbols.size());
  std::ranges::transform(program.symbols, sizes.begin(), [&](const auto& name) { return signature.size(name); });
  return sizes;
}

void meet(const Expectation& expectation, const Type& given, std::span<int64_t> symbol_sizes) {
  Type wanted = expectation.type;
  for (int32_t axis = 0; axis < wanted.rank; ++axis) {
    if (wanted.shape[axis] >= 0) continue;
    int64_t& size = symbol_sizes[symbol_index(wanted.shape[axis])];
    if (size < 0) size = given.shape[axis];
    wanted.shape[axis] = size;
  }
  if (!same_type(wanted, given)) {
    refuse("'{}' of a nested graph: expected {}, got {}", expectation.port, describe(wanted), describe(given));
  }
}

}  // namespace

std::vector<Type> infer_node(const Node& node, std::span<const Type> inputs, std::span<const Type> targets,
                             Ranks ranks) {
  std::vector<Type> outputs(targets.begin(), targets.end());
  Signature(*node.op, node.attrs.items(), inputs, outputs, ranks).infer();
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (present(targets[i]) && !types_agree(targets[i], outputs[i])) {
      refuse("'{}': expected a target of {}, got {}", node.op->schema.outputs[i].name, describe(outputs[i]),
             describe(targets[i]));
    }
  }
  return outputs;
}

void Program::set_group(Ref<comm::Group> given) {
  const auto collective = std::ranges::find_if(nodes, [](const Node& node) { return node.op->is_collective(); });
  if (collective == nodes.end()) return;
  if (!given) refuse("{} is a collective, so it requires 'group'", is_graph ? collective->label : schema().name);
  group = std::move(given);
}

std::vector<Type> Program::infer(std::span<const Type> port_types) const {
  std::vector<int64_t> symbol_sizes = is_graph ? bind_symbols(*this, port_types) : std::vector<int64_t>();
  std::vector<Type> types(values.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    const Value::Origin origin = values[ports[i]].origin;
    if (origin == Value::Origin::port) types[ports[i]] = port_types[i];
    if (origin == Value::Origin::constant && present(port_types[i])) {
      refuse("'{}' was made a constant, so it must be absent from the inputs", port(i).name);
    }
  }

  const Ranks ranks = group ? Ranks{group->rank(), group->size()} : Ranks{};
  size_t next = 0;
  const auto types_of = [&](const std::vector<int32_t>& indices) {
    std::vector<Type> list(indices.size());
    std::ranges::transform(indices, list.begin(), [&](int32_t index) { return index < 0 ? Type{} : types[index]; });
    return list;
  };
  auto expectation = expectations.begin();
  const auto advance_to = [&](size_t end) {
    for (; next < end; ++next) {
      for (; expectation != expectations.end() && expectation->values_end <= next; ++expectation) {
        meet(*expectation, types[expectation->value], symbol_sizes);
      }
      const Value& value = values[next];
      if (value.origin == Value::Origin::constant) types[next] = value.layout.type;
      if (value.origin == Value::Origin::version) types[next] = types[value.source];
      if (value.origin == Value::Origin::view) types[next] = view_type(value, types[value.source], symbol_sizes);
    }
  };
  for (const Node& node : nodes) {
    advance_to(node.values_end);
    const auto step = [&] {
      const std::vector<Type> outputs = infer_node(node, types_of(node.inputs), types_of(node.outputs), ranks);
      for (size_t i = 0; i < outputs.size(); ++i) {
        if (node.outputs[i] == kAbsent || !present(outputs[i])) continue;
        check_type(outputs[i]);
        types[node.outputs[i]] = outputs[i];
      }
    };
    is_graph ? explain([&] { return node.label; }, step) : step();
  }
  advance_to(values.size());
  for (; expectation != expectations.end(); ++expectation) meet(*expectation, types[expectation->value], symbol_sizes);
  return types;
}

View Program::place_view(const Value& value, const Layout& source, const Type& type) const {
  if (const auto* range = std::get_if<Slice>(&value.view)) return slice(source, *range);
  if (const auto* order = std::get_if<Permute>(&value.view)) return {permute(source, order->axes)};
  if (const std::optional<Layout> layout = reshape(source, type)) return {*layout};
  const size_t index = std::ranges::find(ports, value.root) - ports.begin();
  refuse("'{}': expected a dense tensor, since the graph reshapes it from {} to {}",
         index < ports.size() ? port(index).name : "a value", describe(source.type), describe(type));
}

Program lone_operator(const SharedOperator& op, std::span<const keel_attr> attrs,
                      std::span<const NamedTensor> constants) {
  const keel_schema& schema = op->schema;
  Program program{.interface = op};
  Node node{.op = op, .attrs = bind_attrs(attrs_of(schema), attrs, "attrs", schema.name)};
  node.values_end = schema.input_count + schema.output_count;
  for (size_t i = 0; i < node.values_end; ++i) {
    const auto index = static_cast<int32_t>(i);
    const bool input = i < schema.input_count;
    const bool given = input || (program.port(i).flags & KEEL_PORT_IN_PLACE);
    program.values.push_back({.origin = given ? Value::Origin::port : Value::Origin::computed, .root = index});
    program.ports.push_back(index);
    (input ? node.inputs : node.outputs).push_back(index);
  }

  std::vector<Type> constant_types(schema.input_count);
  for (const auto& [name, tensor] : constants) {
    const size_t index = index_of(inputs_of(schema), name);
    if (index == schema.input_count) refuse("attrs: {} has no input '{}' to make a constant", schema.name, name);
    Value& value = program.values[index];
    if (value.constant) refuse("attrs: '{}' is given twice", name);
    value.origin = Value::Origin::constant;
    value.layout = tensor->layout();
    value.constant = tensor;
    constant_types[index] = tensor->type();
  }
  explain([&] { return schema.name; }, [&] { Signature(*op, {}, constant_types, {}).check_present_inputs(); });
  program.nodes.push_back(std::move(node));
  return program;
}

}  // namespace keel
