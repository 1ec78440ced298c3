#include "ops/graph/graph.h"

#include <algorithm>

#include "api/port_array.h"
#include "ops/op.h"
#include "ops/registry.h"

using namespace keel;

namespace {

using Add = GraphStep::Kind;

// `describe` gives the step, once the other arguments have been checked.
template <class Describe>
keel_status add_value(keel_graph* graph, keel_value* out_value, Describe&& describe) noexcept {
  return guard([&] {
    keel_value& result = required(out_value, "out_value");
    auto& self = from_handle<Graph>(graph, "graph");
    result = self.add(std::forward<Describe>(describe)())[0];
  });
}

std::string owned(const char* pointer, const char* argument) { return std::string(text(pointer, argument)); }

template <class T>
std::vector<std::remove_const_t<T>> owned(std::span<T> list) {
  return {list.begin(), list.end()};
}

std::vector<keel_value> targets_of(const keel_value* targets, size_t count) {
  return targets ? owned(std::span(targets, count)) : std::vector<keel_value>(count, KEEL_VALUE_NEW);
}

template <class Ask>
keel_status give_facts(keel_graph* graph, keel_facts** out_facts, Ask ask) noexcept {
  return guard([&] {
    keel_facts*& result = cleared(out_facts, "out_facts");
    result = to_handle<keel_facts>((from_handle<Graph>(graph, "graph").*ask)());
  });
}

}  // namespace

keel_status keel_graph_create(keel_graph** out_graph) noexcept {
  return guard([&] {
    keel_graph*& result = cleared(out_graph, "out_graph");
    result = to_handle<keel_graph>(make<Graph>());
  });
}

keel_status keel_graph_input(keel_graph* graph, const char* name, keel_dtype dtype, const char* shape,
                             keel_value* out_value) noexcept {
  return add_value(graph, out_value,
                   [&] { return GraphStep{Add::input, owned(name, "name"), dtype, owned(shape, "shape")}; });
}

keel_status keel_graph_state(keel_graph* graph, const char* name, keel_dtype dtype, const char* shape,
                             keel_value* out_value) noexcept {
  return add_value(graph, out_value,
                   [&] { return GraphStep{Add::state, owned(name, "name"), dtype, owned(shape, "shape")}; });
}

keel_status keel_graph_constant(keel_graph* graph, const char* name, keel_tensor* tensor,
                                keel_value* out_value) noexcept {
  return add_value(graph, out_value, [&] {
    return GraphStep{
        .kind = Add::constant, .name = owned(name, "name"), .tensor = Ref(from_handle<Tensor>(tensor, "tensor"))};
  });
}

keel_status keel_graph_node(keel_graph* graph, const char* op_name, const keel_attr* attrs, size_t attr_count,
                            const keel_value* inputs, size_t input_count, const keel_value* targets,
                            keel_value* out_values, size_t output_count) noexcept {
  return guard([&] {
    auto& self = from_handle<Graph>(graph, "graph");
    GraphStep step{.kind = Add::node, .op = find_operator(text(op_name, "op_name"), "op_name")};
    step.inputs = owned(port_array(inputs, input_count, "inputs", "input_count", inputs_of(step.op->schema)));
    const auto outs = port_array(out_values, output_count, "out_values", "output_count", outputs_of(step.op->schema));
    step.targets = targets_of(targets, outs.size());
    for (const keel_attr& attr : named_values(attrs, attr_count, "attrs", "attr_count")) step.attrs.add(attr);
    std::ranges::copy(self.add(std::move(step)), outs.begin());
  });
}

keel_status keel_graph_call(keel_graph* graph, keel_graph* callee, const keel_attr* options, size_t option_count,
                            const keel_value* inputs, size_t input_count, const keel_value* targets,
                            keel_value* out_values, size_t output_count) noexcept {
  return guard([&] {
    auto& self = from_handle<Graph>(graph, "graph");
    static constexpr keel_attr_spec kOptions[] = {spec::text("prefix", "", "", "")};
    const Attrs chosen = bind_attrs(kOptions, options_of(options, option_count), "options", "nesting");
    auto& inner = from_handle<Graph>(callee, "callee");
    const auto ins = items(inputs, input_count, "inputs", "input_count", KEEL_MAX_GRAPH_VALUES);
    const auto outs = items(out_values, output_count, "out_values", "output_count", KEEL_MAX_GRAPH_VALUES);
    std::ranges::copy(self.add_call(inner, ins, targets_of(targets, outs.size()), chosen.view().text("prefix")),
                      outs.begin());
  });
}

keel_status keel_graph_reshape(keel_graph* graph, keel_value value, const char* shape, keel_value* out_value) noexcept {
  return add_value(graph, out_value,
                   [&] { return GraphStep{.kind = Add::reshape, .shape = owned(shape, "shape"), .inputs = {value}}; });
}

keel_status keel_graph_slice(keel_graph* graph, keel_value value, int32_t axis, int64_t start, int64_t end,
                             int64_t step, keel_value* out_value) noexcept {
  return add_value(graph, out_value, [&] {
    return GraphStep{.kind = Add::slice, .inputs = {value}, .numbers = {axis, start, end, step}};
  });
}

keel_status keel_graph_permute(keel_graph* graph, keel_value value, const int64_t* axes, size_t rank,
                               keel_value* out_value) noexcept {
  return add_value(graph, out_value, [&] {
    return GraphStep{.kind = Add::permute, .inputs = {value}, .numbers = owned(per_axis(axes, rank, "axes"))};
  });
}

keel_status keel_graph_value_type(keel_graph* graph, keel_value value, keel_tensor_type* out_type) noexcept {
  return guard([&] { required(out_type, "out_type") = from_handle<Graph>(graph, "graph").type_of(value); });
}

keel_status keel_graph_output(keel_graph* graph, const char* name, keel_value value) noexcept {
  return guard([&] {
    from_handle<Graph>(graph, "graph").add({.kind = Add::output, .name = owned(name, "name"), .inputs = {value}});
  });
}

keel_status keel_graph_set_metadata(keel_graph* graph, const keel_attr* values, size_t value_count) noexcept {
  return guard([&] {
    from_handle<Graph>(graph, "graph").set_metadata(named_values(values, value_count, "values", "value_count"));
  });
}

keel_status keel_graph_metadata(keel_graph* graph, keel_facts** out_facts) noexcept {
  return give_facts(graph, out_facts, &Graph::metadata);
}

keel_status keel_graph_facts(keel_graph* graph, keel_facts** out_facts) noexcept {
  return give_facts(graph, out_facts, &Graph::facts);
}

keel_status keel_graph_schema(keel_graph* graph, const keel_schema** out_schema) noexcept {
  return guard([&] {
    const keel_schema*& result = required(out_schema, "out_schema");
    result = &from_handle<Graph>(graph, "graph").schema();
  });
}

keel_status keel_graph_port_type(keel_graph* graph, const char* name, const keel_attr* sizes, size_t size_count,
                                 keel_tensor_type* out_type) noexcept {
  return guard([&] {
    keel_tensor_type& result = required(out_type, "out_type");
    auto& self = from_handle<Graph>(graph, "graph");
    result = self.port_type(text(name, "name"), named_values(sizes, size_count, "sizes", "size_count"));
  });
}

keel_status keel_graph_find_constant(keel_graph* graph, const char* name, keel_tensor** out_tensor) noexcept {
  return guard([&] {
    keel_tensor*& result = cleared(out_tensor, "out_tensor");
    const Ref<const Tensor> constant = from_handle<Graph>(graph, "graph").find_constant(text(name, "name"));
    result = to_handle<keel_tensor>(constant->view({constant->layout()}));
  });
}

keel_status keel_graph_compile(keel_graph* graph, keel_device* device, const keel_attr* options, size_t option_count,
                               keel_op** out_op) noexcept {
  return guard([&] {
    static constexpr keel_attr_spec kOptions[] = {spec::flag("fuse", true, ""),
                                                  spec::declare({.name = "group", .kind = KEEL_ATTR_HANDLE}, {}, "")};
    keel_op*& result = cleared(out_op, "out_op");
    auto& self = from_handle<Graph>(graph, "graph");
    auto& context = from_handle<Context>(device, "device");
    const Attrs chosen = bind_attrs(kOptions, options_of(options, option_count), "options", "compiling");
    void* const group = chosen.view().find("group")->handle;
    Program program = self.compile();
    program.set_group(group ? Ref(from_handle<comm::Group>(group, "options: 'group'")) : Ref<comm::Group>());
    result = to_handle<keel_op>(make<Op>(context, std::move(program), chosen.view().integer("fuse") != 0));
  });
}

keel_status keel_graph_retain(keel_graph* graph) noexcept { return retain_handle(graph, Kind::graph, "graph"); }

keel_status keel_graph_release(keel_graph* graph) noexcept { return release_handle(graph, Kind::graph, "graph"); }
