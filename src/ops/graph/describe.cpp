// What a caller can ask of a graph without compiling it.
#include <algorithm>

#include "ops/graph/graph.h"
#include "ops/graph/symbols.h"
#include "ops/owned_operator.h"
#include "ops/signature.h"

namespace keel {

const SharedOperator& Graph::interface() {
  const bool has_collective = std::ranges::any_of(nodes_, [](const Node& node) { return node.op->is_collective(); });
  if (interface_ && interface_->is_collective() == has_collective &&
      interface_->schema.input_count + interface_->schema.output_count == port_names_.size()) {
    return interface_;
  }
  const auto made = std::make_shared<OwnedOperator>("graph", "A graph.");
  if (has_collective) made->schema.flags = KEEL_SCHEMA_COLLECTIVE;
  const auto shape_of = [&](const NamedPort& port) {
    Type type = values_[port.value].layout.type;
    for (int64_t& size : type.shape) {
      if (size < kOpenSize && is_inner_symbol(symbols_[symbol_index(size)])) size = kOpenSize;
    }
    return shape_pattern(type, symbols_);
  };
  // The result points into `shape`.
  const auto described = [&](const NamedPort& port, const std::string& shape, uint64_t flags = 0) {
    return Port{port.name.c_str(), KEEL_DTYPE_BIT(values_[port.value].layout.type.dtype), shape.c_str(), "", flags};
  };
  for (const NamedPort& port : inputs_) made->add_input(described(port, shape_of(port)));
  for (const NamedPort& port : outputs_) made->add_output(described(port, shape_of(port)));
  for (const NamedPort& port : state_) made->add_output(described(port, shape_of(port), KEEL_PORT_IN_PLACE));
  return interface_ = made;
}

const keel_schema& Graph::schema() {
  const std::lock_guard lock(mutex_);
  return interface()->schema;
}

Type Graph::port_type(std::string_view name, std::span<const keel_attr> sizes) {
  const std::lock_guard lock(mutex_);
  std::vector<keel_attr_spec> specs;
  for (const std::string& symbol : symbols_) {
    if (!is_inner_symbol(symbol)) specs.push_back(spec::integer(symbol.c_str(), kOpenSize, {.minimum = 0}, ""));
  }
  const Attrs bound = bind_attrs(specs, sizes, "sizes", "the graph");
  for (const std::vector<NamedPort>* ports : {&inputs_, &outputs_, &state_}) {
    const auto port = std::ranges::find(*ports, name, &NamedPort::name);
    if (port == ports->end()) continue;
    Type type = values_[port->value].layout.type;
    for (int64_t& size : type.shape) {
      if (size >= kOpenSize) continue;
      const keel_attr* const given = bound.view().find(symbols_[symbol_index(size)]);
      size = given ? given->integer : kOpenSize;
    }
    explain([] { return "sizes"; }, [&] { check_open_type(type); });
    return type;
  }
  fail(KEEL_NOT_FOUND, "name: the graph has no input, output or state '{}'", name);
}

Ref<const Tensor> Graph::find_constant(std::string_view name) {
  const std::lock_guard lock(mutex_);
  for (const auto& step : record_.steps) {
    if (step->tensor && step->name == name) return step->tensor;
  }
  fail(KEEL_NOT_FOUND, "name: the graph has no constant '{}'", name);
}

Ref<Facts> Graph::metadata() {
  Ref<Facts> facts = make<Facts>();
  const std::lock_guard lock(mutex_);
  for (const auto& entry : record_.metadata) facts->add(entry.second.items().front());
  return facts;
}

Ref<Facts> Graph::facts() {
  Ref<Facts> facts = make<Facts>();
  if (format_version_ > 0) facts->add_int("format_version", format_version_);
  Facts& constants = facts->add_group("constants");
  std::map<std::string, int64_t> uses;
  std::set<std::string> names;
  std::set<const Tensor*> tensors;
  int64_t nodes = 0;
  int64_t constant_bytes = 0;
  for (const auto& step : record().steps) {
    if (step->op) {
      ++uses[step->op->schema.name];
      ++nodes;
    }
    if (!step->tensor || !tensors.insert(step->tensor.get()).second) continue;
    const Type& type = step->tensor->type();
    // Broadcast constants take no memory, so nothing else bounds their total.
    constant_bytes += std::min(dense_bytes(type), INT64_MAX - constant_bytes);
    std::string name = step->name;
    while (!names.insert(name).second) name = format("{}#{}", name, tensors.size() - 1);
    Facts& constant = constants.add_group(name.c_str());
    constant.add_text("dtype", dtype_name(type.dtype));
    constant.add({.name = "shape", .kind = KEEL_ATTR_INTS, .ints = type.shape, .count = dims(type).size()});
    constant.add_int("bytes", dense_bytes(type));
  }
  facts->add_int("constant_bytes", constant_bytes);
  facts->add_int("nodes", nodes);
  Facts& operators = facts->add_group("operators");
  for (const auto& [name, count] : uses) operators.add_int(name.c_str(), count);
  return facts;
}

}  // namespace keel
