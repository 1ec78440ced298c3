// Copies between the host and another processor.
#pragma once

#include "device/tensor.h"
#include "sched/command.h"

namespace keel {

// One of the two tensors is on the host, and they have the same type and shape.
Ref<Command> make_transfer(const Tensor& target, const Tensor& source);

}  // namespace keel
