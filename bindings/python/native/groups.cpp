#include "groups.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "values.h"

namespace keel::python {
namespace {

// Calls a function that ends in `options, option_count, timeout_ns, out_group`.
template <typename Function, typename... Args>
Group form(const nb::dict& options, int64_t ns, Function function, Args... args) {
  const Attrs attrs(options);
  return Group::from(function, args..., attrs.data(), attrs.size(), ns);
}

using OptionalTensor = std::optional<const Tensor*>;

keel_tensor* or_null(OptionalTensor tensor) { return tensor ? (*tensor)->get() : nullptr; }

void bind_heap(nb::module_& module) {
  module.def("heap_allocate", [](const Group& group, keel_dtype dtype, const std::vector<int64_t>& shape) {
    return Tensor::from(keel_heap_allocate, group.get(), dtype, shape.data(), shape.size(), nullptr, size_t{0});
  });
  module.def("heap_free",
             [](const Group& group, const Tensor& tensor) { call(keel_heap_free, group.get(), tensor.get()); });
  module.def("heap_map", [](const Group& group, int32_t peer, const Tensor& tensor) {
    return Tensor::from(keel_heap_map, group.get(), peer, tensor.get());
  });
  module.def("heap_put",
             [](const Group& group, int32_t peer, const Tensor& target, const Tensor& source, OptionalQueue queue) {
               return submit(queue, keel_heap_put, group.get(), peer, target.get(), source.get());
             });
  module.def("heap_get",
             [](const Group& group, int32_t peer, const Tensor& target, const Tensor& source, OptionalQueue queue) {
               return submit(queue, keel_heap_get, group.get(), peer, target.get(), source.get());
             });
  module.def("heap_put_signal",
             [](const Group& group, int32_t peer, OptionalTensor target, OptionalTensor source, const Tensor& signals,
                int64_t index, keel_atomic_operation operation, int64_t value, OptionalQueue queue) {
               return submit(queue, keel_heap_put_signal, group.get(), peer, or_null(target), or_null(source),
                             signals.get(), index, operation, value);
             });
  module.def("heap_wait_until", [](const Group& group, const Tensor& signals, int64_t index, keel_comparison comparison,
                                   int64_t value, int64_t ns) {
    int64_t seen = 0;
    call(keel_heap_wait_until, group.get(), signals.get(), index, comparison, value, ns, &seen, nullptr, nullptr);
    return seen;
  });
  module.def("heap_submit_wait", [](const Group& group, const Tensor& signals, int64_t index,
                                    keel_comparison comparison, int64_t value, int64_t ns, const Queue& queue) {
    return Event::from(keel_heap_wait_until, group.get(), signals.get(), index, comparison, value, ns, nullptr,
                       queue.get());
  });
  module.def("heap_atomic", [](const Group& group, int32_t peer, const Tensor& target, int64_t index,
                               keel_atomic_operation operation, int64_t value, int64_t expected) {
    int64_t previous = 0;
    call(keel_heap_atomic, group.get(), peer, target.get(), index, operation, value, expected, &previous);
    return previous;
  });
  module.def("heap_atomic_each",
             [](const Group& group, int32_t peer, const Tensor& target, keel_atomic_operation operation,
                OptionalTensor values, OptionalTensor expected, OptionalTensor previous, OptionalQueue queue) {
               return submit(queue, keel_heap_atomic_each, group.get(), peer, target.get(), operation, or_null(values),
                             or_null(expected), or_null(previous));
             });
  module.def("heap_fence", [](const Group& group) { check(keel_heap_fence(group.get())); });
  module.def("heap_quiet", [](const Group& group, OptionalQueue queue, int64_t ns) {
    call(keel_heap_quiet, group.get(), queue ? (*queue)->get() : nullptr, ns);
  });
}

}  // namespace

void bind_groups(nb::module_& module) {
  nb::class_<Group>(module, "Group")
      .def_static("join",
                  [](const Device& device, const nb::str& name, int32_t rank, int32_t size, const nb::dict& options,
                     int64_t ns) { return form(options, ns, keel_group_join, device.get(), c_text(name), rank, size); })
      .def_static("world", [](const Device& device, const nb::dict& options,
                              int64_t ns) { return form(options, ns, keel_group_world, device.get()); })
      .def_static("adopt_mpi_fortran",
                  [](const Device& device, int32_t communicator, const nb::dict& options, int64_t ns) {
                    return form(options, ns, keel_group_adopt_mpi_fortran, device.get(), communicator);
                  })
      .def("split",
           [](const Group& self, int32_t color, int32_t key) -> std::optional<Group> {
             Group part = Group::from(keel_group_split, self.get(), color, key);
             if (part.get() == nullptr) return std::nullopt;
             return part;
           })
      .def("split_by_machine", [](const Group& self) { return Group::from(keel_group_split_by_machine, self.get()); })
      .def("facts", [](const Group& self) { return facts_from(keel_group_facts, self.get()); })
      .def("barrier",
           [](const Group& self, OptionalQueue queue) { return submit(queue, keel_group_barrier, self.get()); })
      .def("abort",
           [](const Group& self, const nb::bytes& reason) { call(keel_group_abort, self.get(), reason.c_str()); });
  bind_heap(module);
}

}  // namespace keel::python
