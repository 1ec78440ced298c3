#include "ops/op.h"

#include <algorithm>
#include <memory_resource>

#include "api/port_array.h"
#include "api/submission.h"
#include "api/tensor_desc.h"
#include "base/small_array.h"
#include "ops/registry.h"

using namespace keel;

namespace {

// The arrays of one use of an operator, and the Op that takes so many entries.
template <class In, class Out>
struct Use {
  Use(Op& any, In* first_input, size_t input_count, Out* first_output, size_t output_count)
      : inputs(port_array(first_input, input_count, "inputs", "input_count", inputs_of(any.schema()))),
        outputs(port_array(first_output, output_count, "outputs", "output_count", outputs_of(any.schema()))),
        spelt(any.is_variadic() ? any.for_counts(input_count, output_count) : Ref<Op>()),
        op(spelt ? *spelt : any) {}

  std::span<In> inputs;
  std::span<Out> outputs;
  Ref<Op> spelt;
  Op& op;
};

// Calls `body(op, ports)`. `elements_of(entry, argument, index)` translates each entry that is present.
template <class Entry, class Translate, class Body>
void with_ports(Op& any, Entry* const* inputs, size_t input_count, Entry* const* outputs, size_t output_count,
                const Translate& elements_of, Body&& body) {
  const auto [ins, outs, spelt, op] = Use(any, inputs, input_count, outputs, output_count);
  const SmallArray<const Elements*, kPortsOnStack> ports(op.schema().input_count + op.schema().output_count);
  for (size_t i = 0; i < ins.size(); ++i) {
    if (ins[i]) ports[i] = elements_of(ins[i], "inputs", i);
  }
  for (size_t i = 0; i < outs.size(); ++i) {
    if (outs[i]) ports[op.schema().input_count + i] = elements_of(outs[i], "outputs", i);
  }
  std::forward<Body>(body)(op, ports.items());
}

const Elements* elements_of_tensor(keel_tensor* tensor, const char* argument, size_t /*index*/) {
  return &from_handle<Tensor>(tensor, argument);
}

Type checked(const Type& type, const char* argument) {
  if (!present(type)) return {};
  explain([&] { return argument; }, [&] { check_type(type); });
  return make_type(type.dtype, dims(type));
}

}  // namespace

keel_status keel_op_create(keel_device* device, const char* name, const keel_attr* attrs, size_t attr_count,
                           keel_op** out_op) noexcept {
  return guard([&] {
    keel_op*& result = cleared(out_op, "out_op");
    auto& context = from_handle<Context>(device, "device");
    const SharedOperator op = find_operator(text(name, "name"));
    std::vector<keel_attr> values;
    std::vector<NamedTensor> constants;
    Ref<comm::Group> group;
    for (const keel_attr& attr : named_values(attrs, attr_count, "attrs", "attr_count")) {
      if (attr.kind != KEEL_ATTR_HANDLE) {
        values.push_back(attr);
      } else if (op->is_collective() && std::string_view(attr.name) == "group") {
        if (group) refuse("attrs: 'group' is given twice");
        group = Ref(from_handle<comm::Group>(attr.handle, "attrs: 'group'"));
      } else {
        constants.push_back(
            {attr.name, Ref(from_handle<Tensor>(attr.handle, format("attrs: '{}'", attr.name).c_str()))});
      }
    }
    result = to_handle<keel_op>(Op::lone(context, op, values, std::move(constants), std::move(group)));
  });
}

keel_status keel_op_device(keel_op* op, keel_device** out_device) noexcept {
  return guard([&] {
    keel_device*& result = cleared(out_device, "out_device");
    result = to_handle<keel_device>(Ref(from_handle<Op>(op, "op").context()));
  });
}

keel_status keel_op_schema(keel_op* op, const keel_schema** out_schema) noexcept {
  return guard([&] {
    const keel_schema*& result = required(out_schema, "out_schema");
    result = &from_handle<Op>(op, "op").schema();
  });
}

keel_status keel_op_facts(keel_op* op, keel_facts** out_facts) noexcept {
  return guard([&] {
    keel_facts*& result = cleared(out_facts, "out_facts");
    result = to_handle<keel_facts>(from_handle<Op>(op, "op").facts());
  });
}

keel_status keel_op_infer(keel_op* op, const keel_tensor_type* inputs, size_t input_count, keel_tensor_type* outputs,
                          size_t output_count) noexcept {
  return guard([&] {
    const auto [ins, outs, spelt, self] = Use(from_handle<Op>(op, "op"), inputs, input_count, outputs, output_count);
    const keel_schema& schema = self.schema();
    std::vector<Type> types(schema.input_count + schema.output_count);
    const std::span<Type> results = std::span(types).subspan(schema.input_count, outs.size());
    for (size_t i = 0; i < ins.size(); ++i) types[i] = checked(ins[i], "inputs");
    for (size_t i = 0; i < outs.size(); ++i) {
      if (schema.outputs[i].flags & KEEL_PORT_IN_PLACE) results[i] = checked(outs[i], "outputs");
    }
    self.infer(types);
    std::ranges::copy(results, outs.begin());
  });
}

keel_status keel_op_reserve(keel_op* op, keel_tensor* const* inputs, size_t input_count, keel_tensor* const* outputs,
                            size_t output_count, keel_queue* queue) noexcept {
  return guard([&] {
    const Submission submission(queue, nullptr);
    Op& self = from_handle<Op>(op, "op");
    with_ports(self, inputs, input_count, outputs, output_count, elements_of_tensor, [&](Op& used, Ports ports) {
      if (!submission.is_queued()) return used.reserve(ports);
      submission.reserve(self.context(), used.command(ports)->workspace_bytes);
    });
  });
}

keel_status keel_op_run(keel_op* op, keel_tensor* const* inputs, size_t input_count, keel_tensor* const* outputs,
                        size_t output_count, keel_queue* queue, keel_event** out_event) noexcept {
  return guard([&] {
    const Submission submission(queue, out_event);
    Op& self = from_handle<Op>(op, "op");
    const Queue* const ordered = submission.queue();
    with_ports(self, inputs, input_count, outputs, output_count, elements_of_tensor, [&](Op& used, Ports ports) {
      if (!ordered) return used.call(ports);
      submission.send(self.context(), used.command(ports, ordered->id));
    });
  });
}

keel_status keel_op_call(keel_op* op, const keel_tensor_desc* const* inputs, size_t input_count,
                         const keel_tensor_desc* const* outputs, size_t output_count) noexcept {
  return guard([&] {
    Op& self = from_handle<Op>(op, "op");
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): clearing it would take longer than all else here.
    alignas(Elements) std::array<std::byte, kPortsOnStack * sizeof(Elements)> stack;
    std::pmr::monotonic_buffer_resource room(stack.data(), stack.size(), std::pmr::new_delete_resource());
    static_assert(std::is_trivially_destructible_v<Elements>);
    const auto place = [&](const auto&... described) {
      return std::pmr::polymorphic_allocator<>(&room).new_object<Elements>(self.context().processor(), described...);
    };
    const auto borrow = [&](const keel_tensor_desc* desc, const char* argument, size_t index) {
      return explain([&] { return format("{}[{}]", argument, index); }, [&] { return with_described(*desc, place); });
    };
    with_ports(self, inputs, input_count, outputs, output_count, borrow,
               [](Op& used, Ports ports) { used.call(ports); });
  });
}

keel_status keel_op_retain(keel_op* op) noexcept { return retain_handle(op, Kind::op, "op"); }

keel_status keel_op_release(keel_op* op) noexcept { return release_handle(op, Kind::op, "op"); }
