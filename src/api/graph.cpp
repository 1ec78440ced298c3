#include "ops/graph/graph.h"

#include <algorithm>

#include "api/facade.h"
#include "ops/op.h"

using namespace keel;

namespace {

template <class Add>
keel_status add_value(keel_graph* graph, keel_value* out_value, Add&& add) noexcept {
  return guard([&] {
    keel_value& result = required(out_value, "out_value");
    result = std::forward<Add>(add)(from_handle<Graph>(graph, "graph"));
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
                   [&](Graph& self) { return self.add_input(text(name, "name"), dtype, text(shape, "shape")); });
}

keel_status keel_graph_state(keel_graph* graph, const char* name, keel_dtype dtype, const char* shape,
                             keel_value* out_value) noexcept {
  return add_value(graph, out_value,
                   [&](Graph& self) { return self.add_state(text(name, "name"), dtype, text(shape, "shape")); });
}

keel_status keel_graph_constant(keel_graph* graph, const char* name, keel_tensor* tensor,
                                keel_value* out_value) noexcept {
  return add_value(graph, out_value, [&](Graph& self) {
    return self.add_constant(text(name, "name"), from_handle<Tensor>(tensor, "tensor"));
  });
}

keel_status keel_graph_node(keel_graph* graph, const char* op_name, const keel_attr* attrs, size_t attr_count,
                            const keel_value* inputs, size_t input_count, const keel_value* targets,
                            keel_value* out_values, size_t output_count) noexcept {
  return guard([&] {
    auto& self = from_handle<Graph>(graph, "graph");
    const Operator& op = find_operator(text(op_name, "op_name"), "op_name");
    const auto ins = items(inputs, input_count, "inputs", "input_count", op.schema.input_count, KEEL_INVALID_ARGUMENT);
    const auto outs =
        items(out_values, output_count, "out_values", "output_count", op.schema.output_count, KEEL_INVALID_ARGUMENT);
    std::vector<keel_value> places(outs.size(), KEEL_VALUE_NEW);
    if (targets) std::copy_n(targets, places.size(), places.begin());
    std::ranges::copy(self.add_node(op, named_values(attrs, attr_count, "attrs", "attr_count"), ins, places),
                      outs.begin());
  });
}

keel_status keel_graph_reshape(keel_graph* graph, keel_value value, const char* shape, keel_value* out_value) noexcept {
  return add_value(graph, out_value, [&](Graph& self) { return self.add_reshape(value, text(shape, "shape")); });
}

keel_status keel_graph_slice(keel_graph* graph, keel_value value, int32_t axis, int64_t start, int64_t end,
                             int64_t step, keel_value* out_value) noexcept {
  return add_value(graph, out_value, [&](Graph& self) { return self.add_slice(value, {axis, start, end, step}); });
}

keel_status keel_graph_permute(keel_graph* graph, keel_value value, const int64_t* axes, size_t rank,
                               keel_value* out_value) noexcept {
  return add_value(graph, out_value,
                   [&](Graph& self) { return self.add_permute(value, per_axis(axes, rank, "axes")); });
}

keel_status keel_graph_value_type(keel_graph* graph, keel_value value, keel_tensor_type* out_type) noexcept {
  return guard([&] { required(out_type, "out_type") = from_handle<Graph>(graph, "graph").type_of(value); });
}

keel_status keel_graph_output(keel_graph* graph, const char* name, keel_value value) noexcept {
  return guard([&] { from_handle<Graph>(graph, "graph").add_output(text(name, "name"), value); });
}

keel_status keel_graph_compile(keel_graph* graph, keel_device* device, const keel_attr* options, size_t option_count,
                               keel_op** out_op) noexcept {
  return guard([&] {
    static constexpr keel_attr_spec kOptions[] = {spec::flag("fuse", true, "")};
    keel_op*& result = cleared(out_op, "out_op");
    auto& self = from_handle<Graph>(graph, "graph");
    auto& context = from_handle<Context>(device, "device");
    const Attrs chosen = bind_attrs(kOptions, options_of(options, option_count), "options", "compiling");
    result = to_handle<keel_op>(make<Op>(context, self.compile(), chosen.view().integer("fuse") != 0));
  });
}

keel_status keel_graph_retain(keel_graph* graph) noexcept { return retain_handle(graph, Kind::graph, "graph"); }

keel_status keel_graph_release(keel_graph* graph) noexcept { return release_handle(graph, Kind::graph, "graph"); }
