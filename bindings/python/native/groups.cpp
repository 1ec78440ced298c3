#include "groups.h"

#include <nanobind/stl/optional.h>

#include "values.h"

namespace keel::python {
namespace {

// Calls a function that ends in `options, option_count, timeout_ns, out_group`.
template <typename Function, typename... Args>
Group form(const nb::dict& options, int64_t ns, Function function, Args... args) {
  const Attrs attrs(options);
  return Group::from(function, args..., attrs.data(), attrs.size(), ns);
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
           [](const Group& self, std::optional<const Queue*> queue) -> std::optional<Event> {
             if (queue) return Event::from(keel_group_barrier, self.get(), (*queue)->get());
             call(keel_group_barrier, self.get(), nullptr, nullptr);
             return std::nullopt;
           })
      .def("abort",
           [](const Group& self, const nb::bytes& reason) { call(keel_group_abort, self.get(), reason.c_str()); });
}

}  // namespace keel::python
