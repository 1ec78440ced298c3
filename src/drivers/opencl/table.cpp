// keel-driver-opencl: the table through which Keel reaches OpenCL's devices.
#include "drivers/gpu/table.h"

#include <keel/driver_interop.h>

#include "base/attrs.h"
#include "platforms.h"
#include "stream.h"

namespace keel::opencl {
namespace {

constexpr keel_driver_interop kInterop{
    .size = sizeof(keel_driver_interop),
    .stream_adopt =
        [](void* native, void* queue, void** out_stream) noexcept {
          auto& device = static_cast<Device&>(gpu::as_device(native));
          return gpu::on_device(
              device, [&] { *out_stream = Stream::adopt(device, static_cast<cl_command_queue>(queue)).release(); });
        },
};

const void* find_table(const char* given) noexcept {
  static const keel_driver_profiler profiler = gpu::common_profiler();
  const std::string_view name = given;
  if (name == KEEL_INTEROP_TABLE) return &kInterop;
  if (name == KEEL_PROFILER_TABLE) return &profiler;
  return nullptr;
}

// One command runs at a time. On a CPU it is as wide as the cores, so that the host's work in a domain makes room.
keel_status open_context(void* device, const keel_attr* options, size_t option_count, void** out_context,
                         int32_t* out_width, int32_t* out_capacity) noexcept {
  return report([&] {
    bind_attrs({}, {options, option_count}, "options", "an OpenCL device");
    const gpu::Traits& traits = gpu::as_device(device).traits();
    *out_width = *out_capacity = traits.is_cpu ? traits.units : 1;
    *out_context = device;
  });
}

// Counting the devices starts every platform. So it lacks KEEL_DRIVER_RUN_ON_HARDWARE, and "auto" passes it by.
keel_driver make_table() noexcept {
  keel_driver table = gpu::common_table();
  table.description = "OpenCL 1.2 and later";
  table.device_count = [](int32_t* out_count) noexcept {
    return report([&] {
      forget_lost_features();
      *out_count = count_devices();
    });
  };
  table.device_open = [](int32_t index, void** out_device) noexcept {
    return report(
        [&] { *out_device = static_cast<gpu::Device*>(std::make_unique<Device>(device_at(index)).release()); });
  };
  table.context_open = open_context;
  table.context_close = [](void* /*context*/) noexcept {};
  table.find_table = find_table;
  return table;
}

}  // namespace
}  // namespace keel::opencl

const keel_driver* keel_driver_entry(const keel_services* services) {
  keel::services = services;
  static const keel_driver table = keel::opencl::make_table();
  return &table;
}
