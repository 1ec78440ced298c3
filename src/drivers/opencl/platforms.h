// Starting OpenCL, and numbering its devices.
#pragma once

#include "runtime.h"

namespace keel::opencl {

// Loads the library and starts every platform, leaving the program's signals as they were.
int32_t count_devices();

// In the order of the loader's platforms, and then of each one's devices.
cl_device_id device_at(int32_t index);

}  // namespace keel::opencl
