// The driver's further tables, and what their slots have in common.
#pragma once

#include <keel/driver_profiler.h>
#include <keel/driver_sharing.h>

#include "device.h"

namespace keel::ascend {

inline Device& as_device(void* device) noexcept { return *static_cast<Device*>(device); }

// For a slot that calls CANN.
template <class Body>
keel_status on_device(Device& device, const Body& body) noexcept {
  return report([&] { device.run(std::cref(body)); });
}

// These two follow the runtime's loading.
void check_sharing_calls();
void load_profiler();

extern const keel_driver_sharing kSharing;
extern const keel_driver_profiler kProfiler;

// Undoes a warm-up that no recording followed.
void forget_profiled(Device& device) noexcept;

}  // namespace keel::ascend
