// keel._core: the C interface call for call, with handles that release themselves and failures that raise. The manners
// of Python are added in the package, and keel/_core.pyi has the signatures.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <span>

#include "arrays.h"
#include "custom.h"
#include "groups.h"
#include "interop.h"
#include "links.h"
#include "profile.h"
#include "replay.h"
#include "share.h"
#include "tensors.h"
#include "values.h"

namespace keel::python {
namespace {

using Sizes = std::vector<int64_t>;
using Values = std::vector<keel_value>;
using Types = std::vector<std::pair<keel_dtype, Sizes>>;

void raise_as_keel_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Failure& failure) {
    raise_failure(failure);
  }
}

std::vector<keel_tensor_type> types_of(const Types& pairs) {
  std::vector<keel_tensor_type> types;
  for (const auto& [dtype, shape] : pairs) {
    if (shape.size() > KEEL_MAX_RANK) {
      throw Failure(KEEL_LIMIT_EXCEEDED, "a shape has " + std::to_string(shape.size()) + " axes, and the limit is " +
                                             std::to_string(KEEL_MAX_RANK));
    }
    types.push_back({dtype, static_cast<int32_t>(shape.size()), {}});
    std::ranges::copy(shape, types.back().shape);
  }
  return types;
}

template <typename Function, typename... Args>
keel_value value_from(Function function, const Graph& graph, Args... args) {
  keel_value value = KEEL_VALUE_NONE;
  call(function, graph.get(), args..., &value);
  return value;
}

// A log function must not call Keel, and any Python code might, by collecting a tensor. So lines wait as errands.
struct LogLine : Errand {
  LogLine(int32_t severity, const char* text) : level(severity), message(text) {}
  void run() override { nb::module_::import_("keel._logging").attr("deliver")(level, python_text(message.c_str())); }

  int32_t level;
  std::string message;
};

void post_log_line(void* /*user*/, int32_t level, const char* message) noexcept {
  try {
    post(std::make_unique<LogLine>(level, message));
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): losing the line is all that can be done.
  }
}

void bind_library(nb::module_& module) {
  const nb::class_<Subscription> logger_class(module, "Logger");
  module.def("logger_create",
             [](int32_t level) { return Subscription::from(keel_log_subscribe, level, post_log_line, nullptr); });
  module.def("version_string", [] { return keel_version_string(); });
  module.def("driver_list", [] { return facts_from(keel_driver_list); });
  module.def("domain_facts", [](const nb::str& domain) { return facts_from(keel_domain_facts, c_text(domain)); });
  module.def("domain_steer",
             [](const nb::str& domain, int64_t pid, int64_t queue, const nb::dict& options, int64_t ns) {
               const Attrs attrs(options);
               call(keel_domain_steer, c_text(domain), pid, queue, attrs.data(), attrs.size(), ns);
             });
  module.def("schema_list", [] {
    const keel_schema* const* schemas = nullptr;
    size_t count = 0;
    check(keel_schema_list(&schemas, &count));
    nb::list described;
    for (const keel_schema* schema : std::span(schemas, count)) described.append(to_python(*schema));
    return described;
  });
  module.def("schema_find", [](const nb::str& name) {
    const keel_schema* schema = nullptr;
    check(keel_schema_find(c_text(name), &schema));
    return to_python(*schema);
  });
}

void bind_device(nb::module_& module) {
  nb::class_<Device>(module, "Device")
      .def_static("open",
                  [](const nb::str& name, const nb::dict& options) {
                    const Attrs attrs(options);
                    Device device = Device::from(keel_device_open, c_text(name), attrs.data(), attrs.size());
                    check(keel_device_set_interrupt(device.get(), check_signals, nullptr, nullptr));
                    return device;
                  })
      .def("facts", [](const Device& self) { return facts_from(keel_device_facts, self.get()); })
      .def("configure",
           [](const Device& self, const nb::dict& options) {
             const Attrs attrs(options);
             call(keel_device_configure, self.get(), attrs.data(), attrs.size());
           })
      .def("synchronize", [](const Device& self, int64_t ns) { call(keel_device_synchronize, self.get(), ns); })
      .def("close", [](const Device& self, int64_t ns) { call(keel_device_close, self.get(), ns); });
}

void bind_queue(nb::module_& module) {
  nb::class_<Event>(module, "Event")
      .def("wait", [](const Event& self, int64_t ns) { call(keel_event_wait, self.get(), ns); })
      .def("facts", [](const Event& self) { return facts_from(keel_event_facts, self.get()); })
      .def("cancel", [](const Event& self) { call(keel_event_cancel, self.get()); });

  nb::class_<Queue>(module, "Queue")
      .def_static("create",
                  [](const Device& device, const nb::dict& options) {
                    const Attrs attrs(options);
                    return Queue::from(keel_queue_create, device.get(), attrs.data(), attrs.size());
                  })
      .def("facts", [](const Queue& self) { return facts_from(keel_queue_facts, self.get()); })
      .def("configure",
           [](const Queue& self, const nb::dict& options) {
             const Attrs attrs(options);
             call(keel_queue_configure, self.get(), attrs.data(), attrs.size());
           })
      .def("should_yield",
           [](const Queue& self) {
             int32_t should = 0;
             call(keel_queue_should_yield, self.get(), &should);
             return should != 0;
           })
      .def("turn",
           [](const Queue& self) {
             int32_t turn = 0;
             call(keel_queue_turn, self.get(), &turn);
             return turn;
           })
      .def("give_way", [](const Queue& self, int64_t ns) { call(keel_queue_yield, self.get(), ns); })
      .def("record", [](const Queue& self) { return Event::from(keel_queue_record, self.get()); })
      .def("wait_event",
           [](const Queue& self, const Event& event) { call(keel_queue_wait_event, self.get(), event.get()); })
      .def("callback",
           [](const Queue& self, nb::handle function, bool occupies) {
             nb::object reference = nb::borrow(function);
             const auto submit = occupies ? keel_queue_occupy : keel_queue_callback;
             Event event = Event::from(submit, self.get(), run_callback, reference.ptr());
             reference.release();  // run_callback has it now.
             return event;
           })
      .def("synchronize", [](const Queue& self, int64_t ns) { call(keel_queue_synchronize, self.get(), ns); })
      .def("suspend", [](const Queue& self, int64_t ns) { call(keel_queue_suspend, self.get(), ns); })
      .def("resume", [](const Queue& self) { call(keel_queue_resume, self.get()); })
      .def("cancel", [](const Queue& self) { call(keel_queue_cancel, self.get()); })
      .def("reset", [](const Queue& self) { call(keel_queue_reset, self.get()); });
}

void bind_tensor(nb::module_& module) {
  nb::class_<Tensor>(module, "Tensor")
      .def_static("create",
                  [](const Device& device, keel_dtype dtype, const Sizes& shape, const nb::dict& options) {
                    const Attrs attrs(options);
                    return Tensor::from(keel_tensor_create, device.get(), dtype, shape.data(), shape.size(),
                                        attrs.data(), attrs.size());
                  })
      .def_static("map",
                  [](const Device& host, const nb::bytes& path, int64_t offset, keel_dtype dtype, const Sizes& shape) {
                    return Tensor::from(keel_tensor_map, host.get(), path.c_str(), offset, dtype, shape.data(),
                                        shape.size());
                  })
      .def_static("import_array", import_array)
      .def("export_array", export_array)
      .def("describe",
           [](Tensor& self, bool is_on_host) {
             const keel_tensor_desc desc = describe(self);
             if (is_on_host) self.note_host_memory();
             return nb::make_tuple(desc.dtype, to_python(desc.shape, desc.rank), to_python(desc.strides, desc.rank),
                                   (desc.flags & KEEL_TENSOR_READ_ONLY) != 0);
           })
      .def("view",
           [](const Tensor& self, const Sizes& shape, const Sizes& strides, int64_t offset) {
             if (strides.size() != shape.size()) throw Failure(KEEL_INVALID_ARGUMENT, "strides: expected one per axis");
             return Tensor::from(keel_tensor_view, self.get(), shape.data(), strides.data(), shape.size(), offset);
           })
      .def("reshape",
           [](const Tensor& self, const Sizes& shape) {
             return Tensor::from(keel_tensor_reshape, self.get(), shape.data(), shape.size());
           })
      .def("slice", [](const Tensor& self, int32_t axis, int64_t start, int64_t end,
                       int64_t step) { return Tensor::from(keel_tensor_slice, self.get(), axis, start, end, step); })
      .def("permute",
           [](const Tensor& self, const Sizes& axes) {
             return Tensor::from(keel_tensor_permute, self.get(), axes.data(), axes.size());
           })
      .def("copy", [](const Tensor& self, const Tensor& source,
                      OptionalQueue queue) { return submit(queue, keel_tensor_copy, self.get(), source.get()); })
      .def("fill", [](const Tensor& self, double value, OptionalQueue queue) {
        return submit(queue, keel_tensor_fill, self.get(), value);
      });
}

void bind_op(nb::module_& module) {
  nb::class_<Op>(module, "Op")
      .def_static("create",
                  [](const Device& device, const nb::str& name, const nb::dict& values) {
                    const Attrs attrs(values);
                    return Op::from(keel_op_create, device.get(), c_text(name), attrs.data(), attrs.size());
                  })
      .def("schema",
           [](const Op& self) {
             const keel_schema* schema = nullptr;
             check(keel_op_schema(self.get(), &schema));
             return to_python(*schema);
           })
      .def("facts", [](const Op& self) { return facts_from(keel_op_facts, self.get()); })
      .def("infer",
           [](const Op& self, const Types& input_types, const Types& output_types) {
             const auto inputs = types_of(input_types);
             auto outputs = types_of(output_types);
             call(keel_op_infer, self.get(), inputs.data(), inputs.size(), outputs.data(), outputs.size());
             nb::list inferred;
             for (const keel_tensor_type& type : outputs) inferred.append(to_python(type));
             return inferred;
           })
      .def("reserve",
           [](const Op& self, nb::handle input_list, nb::handle output_list, OptionalQueue queue) {
             const Tensors inputs(input_list);
             const Tensors outputs(output_list);
             call(keel_op_reserve, self.get(), inputs.data(), inputs.size(), outputs.data(), outputs.size(),
                  queue ? (*queue)->get() : nullptr);
           })
      .def("run", [](const Op& self, nb::handle input_list, nb::handle output_list, OptionalQueue queue) {
        const Tensors inputs(input_list);
        const Tensors outputs(output_list);
        return submit(queue, keel_op_run, self.get(), inputs.data(), inputs.size(), outputs.data(), outputs.size());
      });
}

nb::class_<Graph> bind_graph(nb::module_& module) {
  nb::class_<Graph> graph(module, "Graph");
  graph.def_static("create", [] { return Graph::from(keel_graph_create); })
      .def("input",
           [](const Graph& self, const nb::str& name, keel_dtype dtype, const nb::str& shape) {
             return value_from(keel_graph_input, self, c_text(name), dtype, c_text(shape));
           })
      .def("state",
           [](const Graph& self, const nb::str& name, keel_dtype dtype, const nb::str& shape) {
             return value_from(keel_graph_state, self, c_text(name), dtype, c_text(shape));
           })
      .def("constant",
           [](const Graph& self, const nb::str& name, const Tensor& tensor) {
             return value_from(keel_graph_constant, self, c_text(name), tensor.get());
           })
      .def("node",
           [](const Graph& self, const nb::str& op, const nb::dict& values, const Values& inputs,
              const Values& targets) {
             const Attrs attrs(values);
             Values outputs(targets.size());
             call(keel_graph_node, self.get(), c_text(op), attrs.data(), attrs.size(), inputs.data(), inputs.size(),
                  targets.data(), outputs.data(), outputs.size());
             return outputs;
           })
      .def("call",
           [](const Graph& self, const Graph& callee, const nb::dict& options, const Values& inputs,
              const Values& targets) {
             const Attrs attrs(options);
             Values outputs(targets.size());
             call(keel_graph_call, self.get(), callee.get(), attrs.data(), attrs.size(), inputs.data(), inputs.size(),
                  targets.data(), outputs.data(), outputs.size());
             return outputs;
           })
      .def("reshape", [](const Graph& self, keel_value value,
                         const nb::str& shape) { return value_from(keel_graph_reshape, self, value, c_text(shape)); })
      .def("slice", [](const Graph& self, keel_value value, int32_t axis, int64_t start, int64_t end,
                       int64_t step) { return value_from(keel_graph_slice, self, value, axis, start, end, step); })
      .def("permute",
           [](const Graph& self, keel_value value, const Sizes& axes) {
             return value_from(keel_graph_permute, self, value, axes.data(), axes.size());
           })
      .def("value_type",
           [](const Graph& self, keel_value value) {
             keel_tensor_type type{};
             call(keel_graph_value_type, self.get(), value, &type);
             return to_python(type);
           })
      .def("output", [](const Graph& self, const nb::str& name,
                        keel_value value) { call(keel_graph_output, self.get(), c_text(name), value); })
      .def("compile", [](const Graph& self, const Device& device, const nb::dict& options) {
        const Attrs attrs(options);
        return Op::from(keel_graph_compile, self.get(), device.get(), attrs.data(), attrs.size());
      });
  return graph;
}

void bind_graph_contents(nb::class_<Graph> graph) {
  graph
      .def_static("load",
                  [](const Device& device, const nb::bytes& path) {
                    return Graph::from(keel_graph_load, device.get(), path.c_str(), nullptr, 0);
                  })
      .def_static("load_memory",
                  [](const Device& device, const Tensor& bytes) {
                    const keel_tensor_desc desc = describe(bytes);
                    const auto release = [](void* tensor) { keel_tensor_release(static_cast<keel_tensor*>(tensor)); };
                    check(keel_tensor_retain(bytes.get()));
                    try {
                      return Graph::from(keel_graph_load_memory, device.get(),
                                         static_cast<const char*>(desc.memory) + desc.offset, desc.shape[0], +release,
                                         bytes.get(), nullptr, 0);
                    } catch (...) {
                      release(bytes.get());
                      throw;
                    }
                  })
      .def("save", [](const Graph& self,
                      const nb::bytes& path) { call(keel_graph_save, self.get(), path.c_str(), nullptr, 0); })
      .def("schema",
           [](const Graph& self) {
             const keel_schema* schema = nullptr;
             check(keel_graph_schema(self.get(), &schema));
             return to_python(*schema);
           })
      .def("port_type",
           [](const Graph& self, const nb::str& name, const nb::dict& sizes) {
             const Attrs attrs(sizes);
             keel_tensor_type type{};
             call(keel_graph_port_type, self.get(), c_text(name), attrs.data(), attrs.size(), &type);
             return to_python(type);
           })
      .def("set_metadata",
           [](const Graph& self, const nb::dict& values) {
             const Attrs attrs(values);
             call(keel_graph_set_metadata, self.get(), attrs.data(), attrs.size());
           })
      .def("metadata", [](const Graph& self) { return facts_from(keel_graph_metadata, self.get()); })
      .def("facts", [](const Graph& self) { return facts_from(keel_graph_facts, self.get()); })
      .def("find_constant", [](const Graph& self, const nb::str& name) {
        return Tensor::from(keel_graph_find_constant, self.get(), c_text(name));
      });
}

}  // namespace
}  // namespace keel::python

NB_MODULE(_core, module) {
  using namespace keel::python;
  nb::set_leak_warnings(false);  // Unfinished commands rightly hold their arrays when Python exits.
  nb::register_exception_translator(raise_as_keel_error);
  guard_interpreter_exit();
  bind_library(module);
  bind_device(module);
  bind_queue(module);
  bind_tensor(module);
  bind_share(module);
  bind_interop(module);
  bind_op(module);
  bind_graph_contents(bind_graph(module));
  bind_links(module);
  bind_groups(module);
  bind_profile(module);
  bind_custom(module);
  bind_replay(module);
}
