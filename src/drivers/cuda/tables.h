// The driver's optional tables.
#pragma once

#include <keel/driver_profiler.h>
#include <keel/driver_sharing.h>

#include "drivers/cuda/stream.h"
#include "drivers/gpu/table.h"

namespace keel::cuda {

inline Device& as_device(void* device) noexcept { return as_cuda(gpu::as_device(device)); }

extern const keel_driver_sharing kSharing;

// Without NVTX, the feature "nvtx" is lost.
void load_profiler();
void forget_profiled(void* device) noexcept;
const keel_driver_profiler& profiler() noexcept;

}  // namespace keel::cuda
