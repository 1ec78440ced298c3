// Copying and filling tensors, as commands.
#pragma once

#include "device/tensor.h"
#include "sched/context.h"

namespace keel {

// The context that runs a copy which names no queue.
Context& copying_context(const Tensor& target, const Tensor& source);

Ref<Command> copy_command(Context& context, const Tensor& target, const Tensor& source);
Ref<Command> fill_command(Context& context, const Tensor& tensor, double value);

}  // namespace keel
