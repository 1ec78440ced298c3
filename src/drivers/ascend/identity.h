// What CANN knows a device as. Ask from a thread that is on it. What this CANN cannot say is left out.
#pragma once

#include <optional>

#include "device.h"

namespace keel::ascend {

void check_identity_calls();

// Its number on the machine, which is the same in every process and container.
std::optional<int32_t> physical_id(int32_t user_id);
// Its number in a super pod, if it is in one.
std::optional<uint32_t> super_pod_device_id(const Device& device);
void describe(const Device& device, const Reporter& facts);

}  // namespace keel::ascend
