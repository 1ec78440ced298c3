#pragma once

#include "handle.h"

namespace keel::python {

void bind_custom(nb::module_& module);

}  // namespace keel::python
