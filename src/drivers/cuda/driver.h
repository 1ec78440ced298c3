// NVIDIA's driver library.
#pragma once

#include "drivers/cuda/library.h"
#include "vendor/cuda/driver.h"

namespace keel::cuda {

// As Traits::architecture.
constexpr int32_t kOldestArchitecture = 80;

struct Driver : Library {
  Driver() : Library({.name = "cuda", .files = "libcuda.so.1"}) {}
  [[nodiscard]] Error translate(int status) const override;
  [[nodiscard]] bool counts_as_failure(int status) const noexcept override;

  CUDA_DRIVER_CALLS(KEEL_VENDOR_CALL)
  int version = 0;  // The newest CUDA that it runs, as 13000.
};

Driver& cu();

// Loads and starts it, and counts the devices.
int32_t start_driver();

int attribute_of(CUdevice device, CUdevice_attribute which);
int32_t architecture_of(CUdevice device);

// After such a status nothing more runs in the context, and every call gives it again.
bool is_sticky(CUresult status) noexcept;

inline CUdeviceptr address_of(const keel_buffer& buffer) noexcept {
  return reinterpret_cast<uintptr_t>(buffer.memory) + buffer.offset;
}
inline void* as_memory(CUdeviceptr address) noexcept {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr): the host never reads through it.
}

// While any thread captures a graph in CUDA's default mode, calls that allocate, free or wait spoil that capture. They
// do not while this lasts.
class BesideCaptures {
 public:
  BesideCaptures() noexcept { exchange(); }
  BesideCaptures(const BesideCaptures&) = delete;
  BesideCaptures& operator=(const BesideCaptures&) = delete;
  ~BesideCaptures() { exchange(); }

 private:
  void exchange() noexcept { cu().cuThreadExchangeStreamCaptureMode.unchecked(&mode_); }
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace keel::cuda
