// The process's drivers, loaded when first named, and what device names mean.
#pragma once

#include <string_view>

#include "device/driver.h"

namespace keel {

struct ProcessorId {
  Ref<Driver> driver;
  int32_t index = 0;
};

// `name` is as keel_device_open() takes it.
ProcessorId find_processor(std::string_view name);
Ref<Facts> describe_drivers();
void unload_drivers() noexcept;

}  // namespace keel
