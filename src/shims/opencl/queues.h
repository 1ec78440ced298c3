// The program's command queues, and the lanes of their devices.
#pragma once

#include "shims/opencl/command.h"

namespace keel::shim::opencl {

// Null for one that is not scheduled, or is no queue at all.
std::shared_ptr<Queue> find_queue(cl_command_queue queue) noexcept;
// Fills in the calls that create, retain and release queues.
void follow_queues(cl_icd_dispatch& table) noexcept;

}  // namespace keel::shim::opencl
