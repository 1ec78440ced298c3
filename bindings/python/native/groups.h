// The part of keel._core that holds groups.
#pragma once

#include <nanobind/nanobind.h>

namespace keel::python {

void bind_groups(nanobind::module_& module);

}  // namespace keel::python
