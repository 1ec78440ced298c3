// The slots that the CUDA and OpenCL drivers have in common. Their `void*`s are a gpu::Device and a gpu::Stream.
#pragma once

#include <keel/driver_profiler.h>

#include "base/float_mode.h"
#include "drivers/gpu/stream.h"

namespace keel::gpu {

inline Device& as_device(void* device) noexcept { return *static_cast<Device*>(device); }
inline Stream& as_stream(void* stream) noexcept { return *static_cast<Stream*>(stream); }

// For a slot that calls the vendor. Plans work out kernels' arguments, which the caller's rounding mode must not
// change.
template <class Body>
keel_status on_device(Device& device, const Body& body) noexcept {
  return report([&] {
    const DefaultFloatMode mode;
    const OnDevice here(device);
    body();
  });
}

// A driver sets `flags`, `description`, `device_count`, `device_open` and `find_table`.
keel_driver common_table() noexcept;
// It gives the device's times. A driver may add `features` and `mark`.
keel_driver_profiler common_profiler() noexcept;

}  // namespace keel::gpu
