#include "drivers/cuda/driver.h"

#include <unistd.h>

namespace keel::cuda {
namespace {

constexpr int kOldestVersion = 12000;
constexpr std::string_view kForked =
    "CUDA was started before this process forked, and does not survive that: spawn it instead";

keel_status status_for(CUresult status) {
  switch (status) {
    case CUDA_ERROR_OUT_OF_MEMORY:
      return KEEL_OUT_OF_MEMORY;
    case CUDA_ERROR_NOT_SUPPORTED:
    case CUDA_ERROR_PEER_ACCESS_UNSUPPORTED:
      return KEEL_UNSUPPORTED;
    case CUDA_ERROR_DEVICE_UNAVAILABLE:
      return KEEL_UNAVAILABLE;
    default:
      return KEEL_DEVICE_ERROR;
  }
}

// So that "auto" passes over a machine whose GPUs are all too old.
void require_a_usable_device(int count) {
  int32_t newest = 0;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    CUdevice device = 0;
    cu().cuDeviceGet(&device, ordinal);
    newest = std::max(newest, architecture_of(device));
  }
  if (newest >= kOldestArchitecture) return;
  fail(KEEL_UNAVAILABLE, "expected a GPU of sm_{} or later, but the newest is sm_{}", kOldestArchitecture, newest);
}

}  // namespace

Driver& cu() {
  static auto* const driver = new Driver;
  return *driver;
}

bool is_sticky(CUresult status) noexcept {
  switch (status) {
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_NVLINK_UNCORRECTABLE:
    case CUDA_ERROR_CONTAINED:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_TENSOR_MEMORY_LEAK:
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
    case CUDA_ERROR_EXTERNAL_DEVICE:
      return true;
    default:
      return false;
  }
}

Error Driver::translate(int status) const {
  const char* text = nullptr;
  std::string message = cuGetErrorString.unchecked(status, &text) == CUDA_SUCCESS && text ? text : "";
  if (is_sticky(status)) append_item(message, "the GPU is lost to this process until it restarts", "; ");
  return {status_for(status), message};
}

bool Driver::counts_as_failure(int status) const noexcept {
  return status != CUDA_ERROR_NOT_READY && status != CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
}

int attribute_of(CUdevice device, CUdevice_attribute which) {
  int value = 0;
  cu().cuDeviceGetAttribute(&value, which, device);
  return value;
}

int32_t architecture_of(CUdevice device) {
  return 10 * attribute_of(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
         attribute_of(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

int32_t start_driver() {
  static pid_t started_in = 0;
  if (started_in != 0 && started_in != getpid()) fail(KEEL_UNAVAILABLE, "{}", kForked);
  cu().find_and_load();
  const CUresult started = cu().cuInit.unchecked(0);
  if (started == CUDA_ERROR_NO_DEVICE) return 0;
  if (started == CUDA_ERROR_NOT_INITIALIZED) fail(KEEL_UNAVAILABLE, "cuInit gave {}; perhaps {}", started, kForked);
  cu().cuInit.check(started);
  started_in = getpid();

  cu().cuDriverGetVersion(&cu().version);
  if (cu().version < kOldestVersion) {
    fail(KEEL_UNAVAILABLE, "expected NVIDIA's driver for CUDA 12.0 or later, got that for {}.{}", cu().version / 1000,
         cu().version % 1000 / 10);
  }
  int count = 0;
  cu().cuDeviceGetCount(&count);
  if (count > 0) require_a_usable_device(count);
  return count;
}

}  // namespace keel::cuda
