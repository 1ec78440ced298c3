// Operators whose shape rule and kernel are Python functions. keel/_custom.py is the other half.
#include "custom.h"

#include <algorithm>
#include <span>

#include "values.h"

namespace keel::python {
namespace {

// Each function gives a (status, message) if it fails. Letting go of them needs the GIL.
struct Functions : Errand {
  nb::object shape_rule;
  nb::object kernel;
};

nb::dict attrs_of(const keel_schema& schema, const keel_attr* attrs) {
  nb::dict values;
  for (const keel_attr& attr : std::span(attrs, schema.attr_count)) values[attr.name] = to_python(attr);
  return values;
}

template <class Body>
keel_status call_python(keel_report_fn report, const Body& body) noexcept {
  return with_gil([&] {
    try {
      const nb::object failure = body();
      if (failure.is_none()) return KEEL_OK;
      return report(nb::cast<keel_status>(failure[0]), nb::cast<nb::bytes>(failure[1]).c_str());
    } catch (const nb::python_error& error) {
      if (error.matches(PyExc_KeyboardInterrupt)) PyErr_SetInterrupt();  // It is raised again when the call returns.
      return report(KEEL_INTERNAL, nb::type_name(error.type()).c_str());
    }
  });
}

keel_status apply_shape_rule(const keel_shape_args* args) noexcept {
  return call_python(args->report, [&] {
    nb::list inputs;
    nb::list outputs;
    const std::span results(args->outputs, args->schema->output_count);
    for (const keel_tensor_type& type : std::span(args->inputs, args->schema->input_count))
      inputs.append(to_python(type));
    for (const keel_tensor_type& type : results) outputs.append(to_python(type));
    nb::object failure =
        static_cast<Functions*>(args->user)->shape_rule(inputs, outputs, attrs_of(*args->schema, args->attrs));
    for (size_t i = 0; i < results.size() && failure.is_none(); ++i) {
      const nb::tuple shape(outputs[i][1]);
      results[i] = {nb::cast<keel_dtype>(outputs[i][0]), static_cast<int32_t>(shape.size()), {}};
      for (size_t axis = 0; axis < std::min<size_t>(shape.size(), KEEL_MAX_RANK); ++axis) {
        results[i].shape[axis] = nb::cast<int64_t>(shape[axis]);
      }
    }
    return failure;
  });
}

// Under the GIL, more tiles would not run at once.
keel_status plan_one_tile(const keel_kernel_args* /*args*/, keel_tiling* tiling) noexcept {
  tiling->tiles[0] = 1;
  return KEEL_OK;
}

nb::list operands_of(const keel_operand* first, size_t count) {
  nb::list operands;
  for (const auto& [layout, data] : std::span(first, count)) {
    operands.append(nb::make_tuple(to_python(layout.type), to_python(layout.strides, layout.type.rank),
                                   reinterpret_cast<uintptr_t>(data)));
  }
  return operands;
}

keel_status run_kernel(const keel_kernel_args* args, int64_t /*phase*/, int64_t /*tile*/) noexcept {
  return call_python(args->report, [&] {
    return static_cast<Functions*>(args->user)
        ->kernel(operands_of(args->inputs, args->schema->input_count),
                 operands_of(args->outputs, args->schema->output_count), attrs_of(*args->schema, args->attrs));
  });
}

const char* text_at(nb::handle fields, size_t index) { return c_text(nb::cast<nb::str>(fields[index])); }

// Ports and attributes are tuples, as a schema's are described in values.cpp. They own the texts.
std::vector<keel_port> ports_from(const nb::list& described) {
  std::vector<keel_port> ports;
  for (const nb::handle port : described) {
    ports.push_back({text_at(port, 0), text_at(port, 1), text_at(port, 2), text_at(port, 3), text_at(port, 4),
                     nb::cast<uint64_t>(port[5]), nb::cast<uint64_t>(port[6])});
  }
  return ports;
}

Registration register_operator(const nb::str& name, const nb::str& doc, const nb::list& input_ports,
                               const nb::list& output_ports, const nb::dict& defaults, const nb::list& described,
                               nb::handle shape_rule, nb::handle kernel) {
  const std::vector<keel_port> inputs = ports_from(input_ports);
  const std::vector<keel_port> outputs = ports_from(output_ports);
  const Attrs values(defaults);
  std::vector<keel_attr_spec> specs;
  for (keel_attr value : std::span(values.data(), values.size())) {
    const nb::object spec = described[specs.size()];
    value.kind = nb::cast<int64_t>(spec[0]);
    specs.push_back({value, text_at(spec, 1), text_at(spec, 2), nb::cast<double>(spec[3]), nb::cast<double>(spec[4]),
                     nb::cast<uint64_t>(spec[5])});
  }
  const keel_schema schema{sizeof schema,  c_text(name), c_text(doc),  0, inputs.data(), inputs.size(), outputs.data(),
                           outputs.size(), specs.data(), specs.size(), 0};
  auto functions = std::make_unique<Functions>();
  functions->shape_rule = nb::borrow(shape_rule);
  functions->kernel = nb::borrow(kernel);
  const keel_custom_op op{.size = sizeof op,
                          .flags = KEEL_CUSTOM_STRIDED,
                          .schema = &schema,
                          .shape_rule = shape_rule.is_none() ? nullptr : apply_shape_rule,
                          .plan = plan_one_tile,
                          .run_tile = run_kernel,
                          .user = functions.get(),
                          .release = [](void* user) { post(std::unique_ptr<Errand>(static_cast<Functions*>(user))); }};
  Registration registration = Registration::from(keel_registration_create, &op);
  std::ignore = functions.release();  // Keel has them now.
  return registration;
}

}  // namespace

void bind_custom(nb::module_& module) {
  const nb::class_<Registration> registration_class(module, "Registration");
  module.def("register_operator", register_operator, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg().none(), nb::arg());
}

}  // namespace keel::python
