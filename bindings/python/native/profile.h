// <keel/profile.h>, call for call.
#pragma once

#include "handle.h"

namespace keel::python {

void bind_profile(nb::module_& module);

}  // namespace keel::python
