#pragma once

#include "handle.h"

namespace keel::python {

void bind_replay(nb::module_& module);

}  // namespace keel::python
