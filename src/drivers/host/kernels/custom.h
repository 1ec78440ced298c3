// The kernel of an operator that a user defined.
#pragma once

#include "drivers/host/kernels/kernels.h"

namespace keel::host {

std::unique_ptr<Kernel> make_custom(const Node& node);

}  // namespace keel::host
