// The part of keel._core that holds groups and their heaps.
#pragma once

#include <nanobind/nanobind.h>

namespace keel::python {

void bind_groups(nanobind::module_& module);

}  // namespace keel::python
