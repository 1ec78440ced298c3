// CANN's runtime library.
#pragma once

#include "library.h"
#include "vendor/cann/runtime.h"

namespace keel::ascend {

struct Runtime : Library {
  Runtime() : Library("ascendcl", "libascendcl.so:libacl_rt.so", nullptr) {}
  CANN_ACL_CALLS(KEEL_VENDOR_CALL)
  CANN_RT_CALLS(KEEL_VENDOR_CALL)  // Asking a library for a symbol also searches those that it is linked to.
};

Runtime& acl();

// Loads and starts it, and counts the devices.
int32_t start_runtime();

}  // namespace keel::ascend
