// The checks of uniforms.cl.
#pragma once

#include "drivers/gpu/operators/indexing/indexing.h"

namespace keel::gpu::indexing {

// For checked(). Both texts are literals.
Check check_row_value(Steps& steps, const char* port, const char* expected);
// For uniform_of().
Check check_uniform(Steps& steps);

}  // namespace keel::gpu::indexing
