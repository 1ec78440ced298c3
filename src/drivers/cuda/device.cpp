#include "drivers/cuda/device.h"

#include <array>
#include <bit>

#include "drivers/cuda/compiler.h"
#include "drivers/cuda/function.h"
#include "drivers/cuda/stream.h"

namespace keel::cuda {
namespace {

constexpr int64_t kMostKeptPinnedBytes = 64 << 20;

// A bit for each enter() that this thread has not left, the newest lowest: whether it pushed a context.
thread_local constinit uint64_t pushes = 0;

gpu::Traits traits_of(CUdevice device) {
  constexpr int64_t kEntrySharedBytes = 256;  // What an entry point declares, at most.
  constexpr double kLanesInUnit = 128;
  const int32_t architecture = architecture_of(device);
  if (architecture < kOldestArchitecture) {
    fail(KEEL_UNSUPPORTED, "expected a GPU of sm_{} or later, got sm_{}", kOldestArchitecture, architecture);
  }
  require_compiler_for(architecture);
  size_t memory_bytes = 0;
  cu().cuDeviceTotalMem_v2(&memory_bytes, device);
  const int32_t units = attribute_of(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  const double cycles_per_ns = attribute_of(device, CU_DEVICE_ATTRIBUTE_CLOCK_RATE) / 1e6;
  const double transfers_per_ns = 2 * (attribute_of(device, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) / 1e6);
  const double bus_bytes = attribute_of(device, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8.0;
  // A GPU that uses the host's memory may report no clock for it.
  return {.dialect = gpu::Dialect::cuda,
          .is_cpu = false,
          .has_f64 = true,
          .architecture = architecture,
          .units = units,
          .most_shared_bytes =
              attribute_of(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) - kEntrySharedBytes,
          .memory_bytes = static_cast<int64_t>(memory_bytes),
          .bytes_per_ns = std::max(0.8 * transfers_per_ns * bus_bytes, 50.0),
          .flops_per_ns = units * kLanesInUnit * std::max(cycles_per_ns, 0.5)};
}

void* allocate_pinned(int64_t bytes) {
  const BesideCaptures beside;
  void* memory = nullptr;
  cu().cuMemHostAlloc(&memory, bytes, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
  return memory;
}

void free_pinned(void* memory) noexcept {
  const BesideCaptures beside;
  cu().cuMemFreeHost.unchecked(memory);
}

// Making a context takes tenths of a second, so it stays for the life of the process, as with CUDA's runtime.
void pin_context(CUdevice device) {
  static constinit std::atomic<uint64_t> pinned{0};
  const uint64_t bit = uint64_t{1} << (device % 64);
  CUcontext context = nullptr;
  if ((pinned.fetch_or(bit) & bit) == 0) cu().cuDevicePrimaryCtxRetain.unchecked(&context, device);
}

// As nvidia-smi and CUDA_VISIBLE_DEVICES write it.
std::string uuid_of(CUdevice device) {
  CUuuid uuid{};
  cu().cuDeviceGetUuid_v2(&uuid, device);
  std::string text = "GPU";
  for (size_t at = 0; at < sizeof uuid.bytes; ++at) {
    if (at == 0 || at == 4 || at == 6 || at == 8 || at == 10) text += '-';
    text += format("{:02x}", static_cast<uint8_t>(uuid.bytes[at]));
  }
  return text;
}

}  // namespace

Device::Device(CUdevice native)
    : gpu::Device(traits_of(native)),
      native_(native),
      records_graphs_(has_feature("graphs")),
      pinned_memory_({allocate_pinned, free_pinned, kMostKeptPinnedBytes}) {
  cu().cuDevicePrimaryCtxRetain(&context_, native_);
  pin_context(native_);
}

Device::~Device() {
  const bool entered = guard([&] { enter(); }) == KEEL_OK;
  states_.clear();
  release();
  rest();
  if (entered) leave();
  cu().cuDevicePrimaryCtxRelease_v2.unchecked(native_);
}

void Device::enter() {
  CUcontext current = nullptr;
  cu().cuCtxGetCurrent.unchecked(&current);
  if (current != context_) cu().cuCtxPushCurrent_v2(context_);
  pushes = pushes << 1 | (current != context_ ? 1 : 0);
}

void Device::leave() noexcept {
  CUcontext popped = nullptr;
  if (pushes & 1) cu().cuCtxPopCurrent_v2.unchecked(&popped);
  pushes >>= 1;
}

void Device::rest() noexcept {
  gpu::Device::rest();
  pinned_memory_.empty();
  events_.empty();
}

void Device::describe(const Reporter& facts) {
  std::array<char, 256> text{};
  cu().cuDeviceGetName(text.data(), text.size() - 1, native_);
  facts.text("model", text.data());
  facts.text("uuid", uuid_of(native_));
  if (cu().cuDeviceGetPCIBusId.unchecked(text.data(), text.size() - 1, native_) == CUDA_SUCCESS) {
    facts.text("pci_bus_id", text.data());
  }
  facts.text("compute_capability", format("{}.{}", traits().architecture / 10, traits().architecture % 10));
  facts.text("cuda_version", format("{}.{}", cu().version / 1000, cu().version % 1000 / 10));
  facts.text("nvrtc_version", compiler_version());
  facts.integer("l2_bytes", attribute_of(native_, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE));
  size_t available = 0;
  size_t total = 0;
  const BesideCaptures beside;
  if (cu().cuMemGetInfo_v2.unchecked(&available, &total) == CUDA_SUCCESS) {
    facts.integer("free_memory_bytes", static_cast<int64_t>(available));
  }
  gpu::Device::describe(facts);
}

// CUDA's default is its least urgent, and a lower number is more urgent. Keel's range takes a step at each power of 4.
std::unique_ptr<gpu::Stream> Device::make_stream(int32_t priority) {
  int least = 0;
  int greatest = 0;
  cu().cuCtxGetStreamPriorityRange(&least, &greatest);
  const auto steps = static_cast<int>((std::bit_width(static_cast<uint32_t>(std::max(priority, 0))) + 1) / 2);
  return std::make_unique<Stream>(*this, create_stream(std::max(least - steps, greatest)));
}

bool Device::can_access(const Device& peer) const {
  int can = 0;
  if (has_feature("peer_access")) cu().cuDeviceCanAccessPeer(&can, native_, peer.native_);
  return can != 0;
}

// It is never disabled, since that would also take it from the context's other users.
void Device::enable_access(const Device& peer) const {  // NOLINT(readability-convert-member-functions-to-static)
  require_feature("peer_access");
  const CUresult status = cu().cuCtxEnablePeerAccess.unchecked(peer.context_, 0);
  if (status != CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED) cu().cuCtxEnablePeerAccess.check(status);
}

void* Device::allocate(int64_t bytes) {
  const BesideCaptures beside;
  CUdeviceptr address = 0;
  cu().cuMemAlloc_v2(&address, bytes);
  return as_memory(address);
}

void Device::free(void* memory) noexcept {
  const BesideCaptures beside;
  cu().cuMemFree_v2.unchecked(address_of({memory, 0}));
}

std::string Device::compiler_identity() const {
  return format("NVRTC {} {}", compiler_version(), compiler_options(traits().architecture));
}

std::string Device::compile(const std::string& source) { return compile_to_cubin(source, traits().architecture); }

std::unique_ptr<gpu::Function> Device::load(const std::string& binary, const gpu::Kernel& kernel) {
  return std::make_unique<Function>(binary, kernel, traits());
}

}  // namespace keel::cuda
