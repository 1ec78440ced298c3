// Keel's marks and ranges, passed on to NVIDIA's profilers.
#include <atomic>

#include "drivers/cuda/tables.h"
#include "vendor/cuda/nvtx.h"

namespace keel::cuda {
namespace {

struct Nvtx : Library {
  Nvtx()
      : Library({.name = "nvtx",
                 .files = "libnvtx3interop.so.1:libnvToolsExt.so.1",
                 .package = "nvtx",
                 .feature = "nvtx"}) {}

  // Its calls give no status.
  [[nodiscard]] Error translate(int /*status*/) const override { return {KEEL_DEVICE_ERROR, ""}; }
  [[nodiscard]] bool counts_as_failure(int /*status*/) const noexcept override { return false; }

  CUDA_NVTX_CALLS(KEEL_VENDOR_CALL)
};

Nvtx& nvtx() {
  static auto* const library = new Nvtx;
  return *library;
}

// Each open GPU is told of a thread's mark, and one passes it on.
constinit std::atomic<void*> speaker{nullptr};

bool is_speaker(void* device) noexcept {
  void* present = nullptr;
  return speaker.compare_exchange_strong(present, device) || present == device;
}

// NVTX knows only threads. Its ranges nest in each, and those of a queue may end on another, so these are instants.
void pass_mark(void* device, void* stream, int32_t kind, const char* text) noexcept {
  // The end of a range that began before a GPU was open must not end one of the program's own.
  static constinit thread_local int64_t pushed = 0;
  if (!nvtx().loaded() || (!stream && !is_speaker(device))) return;
  if (kind == KEEL_MARK_END) {
    if (stream || pushed == 0) return;
    --pushed;
    nvtx().nvtxRangePop.unchecked();
  } else if (kind == KEEL_MARK_BEGIN && !stream) {
    ++pushed;
    nvtx().nvtxRangePushA.unchecked(text);
  } else {
    nvtx().nvtxMarkA.unchecked(text);
  }
}

}  // namespace

void load_profiler() { nvtx().find_and_load(); }

void forget_profiled(void* device) noexcept { speaker.compare_exchange_strong(device, nullptr); }

const keel_driver_profiler& profiler() noexcept {
  static const keel_driver_profiler table = [] {
    keel_driver_profiler common = gpu::common_profiler();
    common.features = [](void* /*device*/, keel_fact_fn add, void* sink) noexcept -> keel_status {
      Reporter{add, sink}.integer("nvtx", nvtx().loaded() ? 1 : 0);
      return KEEL_OK;
    };
    common.mark = pass_mark;
    return common;
  }();
  return table;
}

}  // namespace keel::cuda
