// <keel/share.h>, call for call.
#pragma once

#include "handle.h"

namespace keel::python {

void bind_share(nb::module_& module);

}  // namespace keel::python
