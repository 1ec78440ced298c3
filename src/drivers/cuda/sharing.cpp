// Shared tensors, through CUDA's IPC handles.
#include <unistd.h>

#include <cstring>

#include "drivers/cuda/tables.h"

namespace keel::cuda {
namespace {

// CUDA cuts smaller blocks from a page of this size, and a handle would open the whole page.
constexpr int64_t kSharedPage = 2 << 20;

// A block is its memory's address.
struct Key {
  CUipcMemHandle handle;
  int64_t exporter;
};
static_assert(sizeof(Key) <= KEEL_SHARING_KEY_BYTES);

// Processes in different containers may have the same id.
int64_t this_process() {
  static const int64_t token = now_ns() << 22 ^ getpid();
  return token;
}

keel_status allocate_shared(void* native, int64_t bytes, void** out_block, void** out_memory) noexcept {
  Device& device = as_device(native);
  return gpu::on_device(device, [&] {
    require_feature("sharing");
    const auto allocate = [&] { *out_block = *out_memory = device.allocate(round_up(bytes, kSharedPage)); };
    if (guard(allocate) == KEEL_OK) return;
    device.memory().empty();
    allocate();
  });
}

void deallocate_shared(void* device, void* block) noexcept {
  gpu::on_device(as_device(device), [&] { as_device(device).free(block); });
}

keel_status grant(void* device, void* block, int64_t /*importer*/, int32_t /*access*/,
                  keel_sharing_key* out_key) noexcept {
  return gpu::on_device(as_device(device), [&] {
    Key key{.exporter = this_process()};
    cu().cuIpcGetMemHandle(&key.handle, address_of({block, 0}));
    std::memcpy(out_key->bytes, &key, sizeof key);
  });
}

void check_length(CUdeviceptr memory, int64_t bytes) {
  CUdeviceptr start = 0;
  size_t length = 0;
  cu().cuMemGetAddressRange_v2(&start, &length, memory);
  const size_t room = start + length - memory;
  if (std::cmp_less(room, bytes)) fail(KEEL_PROTOCOL_ERROR, "the exporter promised {} bytes and gave {}", bytes, room);
}

keel_status open_shared(void* device, const keel_sharing_key* given, int64_t bytes, int32_t /*access*/,
                        void** out_block, void** out_memory) noexcept {
  return gpu::on_device(as_device(device), [&] {
    require_feature("sharing");
    Key key{};
    std::memcpy(&key, given->bytes, sizeof key);
    const BesideCaptures beside;
    CUdeviceptr memory = 0;
    if (key.exporter == this_process()) {
      fail(KEEL_UNSUPPORTED, "CUDA cannot import this process's own memory on another GPU: enable peer access instead");
    }
    cu().cuIpcOpenMemHandle_v2(&memory, key.handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    try {
      check_length(memory, bytes);
    } catch (...) {
      cu().cuIpcCloseMemHandle.unchecked(memory);
      throw;
    }
    *out_block = *out_memory = as_memory(memory);
  });
}

void close_shared(void* device, void* block) noexcept {
  gpu::on_device(as_device(device), [&] {
    const BesideCaptures beside;
    cu().cuIpcCloseMemHandle.unchecked(address_of({block, 0}));
  });
}

}  // namespace

constinit const keel_driver_sharing kSharing{.size = sizeof(keel_driver_sharing),
                                             .allocate = allocate_shared,
                                             .deallocate = deallocate_shared,
                                             .grant = grant,
                                             .open = open_shared,
                                             .close = close_shared};

}  // namespace keel::cuda
