// keel-driver-cuda: the table through which Keel reaches NVIDIA's GPUs.
#include <keel/driver_interop.h>

#include "drivers/cuda/compiler.h"
#include "drivers/cuda/tables.h"

namespace keel::cuda {
namespace {

keel_status device_count(int32_t* out_count) noexcept {
  return report([&] {
    forget_lost_features();
    *out_count = start_driver();
    if (*out_count == 0) return;
    load_compiler();
    load_profiler();
  });
}

keel_status device_open(int32_t index, void** out_device) noexcept {
  return report([&] {
    CUdevice native = 0;
    cu().cuDeviceGet(&native, index);
    *out_device = std::unique_ptr<gpu::Device>(std::make_unique<Device>(native)).release();
  });
}

constexpr keel_driver_interop kInterop{
    .size = sizeof(keel_driver_interop),
    .stream_adopt =
        [](void* device, void* native, void** out_stream) noexcept {
          return gpu::on_device(as_device(device), [&] {
            std::unique_ptr<gpu::Stream> stream =
                std::make_unique<Stream>(as_device(device), static_cast<CUstream>(native));
            *out_stream = stream.release();
          });
        },
    .peer_query =
        [](void* device, void* peer, int32_t* out_can) noexcept {
          return report([&] { *out_can = as_device(device).can_access(as_device(peer)) ? 1 : 0; });
        },
    .peer_enable =
        [](void* device, void* peer) noexcept {
          return gpu::on_device(as_device(device), [&] { as_device(device).enable_access(as_device(peer)); });
        },
};

const void* find_table(const char* given) noexcept {
  const std::string_view name = given;
  if (name == KEEL_INTEROP_TABLE) return &kInterop;
  if (name == KEEL_PROFILER_TABLE) return &profiler();
  if (name == KEEL_SHARING_TABLE) return &kSharing;
  return nullptr;
}

// It gets KEEL_DRIVER_RUN_ON_HARDWARE, which lets "auto" choose it, once `scripts/test --device cuda:0` passes on a
// GPU.
keel_driver make_table() noexcept {
  keel_driver table = gpu::common_table();
  table.flags = KEEL_DRIVER_ADDRESSES;
  table.description = "NVIDIA GPUs, through CUDA's driver and NVRTC. This version has not run on a GPU";
  table.device_count = device_count;
  table.device_open = device_open;
  table.device_close = [](void* device) noexcept {
    forget_profiled(device);
    delete &as_device(device);
  };
  table.find_table = find_table;
  return table;
}

}  // namespace
}  // namespace keel::cuda

const keel_driver* keel_driver_entry(const keel_services* services) {
  static const keel_driver table = keel::cuda::make_table();
  keel::services = services;
  return &table;
}
