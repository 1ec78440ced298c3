// Working beside a vendor's other libraries: their pointers and streams, and peer access.
#pragma once

#include "handle.h"

namespace keel::python {

void bind_interop(nb::module_& module);

}  // namespace keel::python
