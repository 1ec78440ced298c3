// The part of keel._core that holds links, and waiting for many events.
#pragma once

#include <nanobind/nanobind.h>

namespace keel::python {

void bind_links(nanobind::module_& module);

}  // namespace keel::python
