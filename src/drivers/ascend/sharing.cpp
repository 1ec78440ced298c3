// Shared tensors, through CANN's named memory: by its public calls if it has them all, and otherwise by libruntime's.
#include <array>
#include <cstring>

#include "base/layout.h"
#include "identity.h"
#include "tables.h"

namespace keel::ascend {
namespace {

constexpr int64_t kPage = 4 << 10;
constexpr int64_t kHugePage = 2 << 20;
constexpr int32_t kUnknown = -1;

struct Key {
  std::array<char, 65> name{};  // CANN takes no other size.
  std::array<char, 3> unused{};
  int32_t physical_id = kUnknown;  // Of the device that has the memory.
};
static_assert(sizeof(Key) <= KEEL_SHARING_KEY_BYTES && std::has_unique_object_representations_v<Key>);

struct Block {
  void* allocation = nullptr;  // Null if it was imported.
  void* memory = nullptr;
  int64_t bytes = 0;
  Key key;  // A range can be named only once.
  std::set<int64_t> admitted;
};

std::string lacking(std::initializer_list<const Symbol*> symbols) {
  std::string names;
  for (const Symbol* symbol : symbols) {
    if (!*symbol) append_item(names, symbol->name());
  }
  return names;
}

std::string lacking_public_calls() {
  const Runtime& cann = acl();
  return lacking({&cann.aclrtIpcMemGetExportKey, &cann.aclrtIpcMemSetImportPid, &cann.aclrtIpcMemImportByKey,
                  &cann.aclrtIpcMemClose});
}

bool uses_public_calls() { return lacking_public_calls().empty(); }

// Named memory is whole pages, and a small block may start anywhere in one.
void allocate_pages(Device& device, Block& block, int64_t bytes) {
  const bool huge = bytes > kHugePage / 2;
  const int64_t page = huge ? kHugePage : kPage;
  // The inference chips let other devices at only the memory that was allocated for it.
  const bool for_peers = device.soc().starts_with("Ascend310P");
  const aclrtMemMallocPolicy policy = huge ? (for_peers ? ACL_MEM_MALLOC_HUGE_FIRST_P2P : ACL_MEM_MALLOC_HUGE_FIRST)
                                           : (for_peers ? ACL_MEM_MALLOC_NORMAL_ONLY_P2P : ACL_MEM_MALLOC_NORMAL_ONLY);
  const auto to_boundary = [&] { return -reinterpret_cast<uintptr_t>(block.allocation) % page; };
  block.bytes = round_up(bytes, page);
  acl().aclrtMalloc(&block.allocation, block.bytes, policy);
  if (to_boundary() != 0) {
    acl().aclrtFree(block.allocation);
    acl().aclrtMalloc(&block.allocation, block.bytes + page, policy);
  }
  block.memory = static_cast<std::byte*>(block.allocation) + to_boundary();
}

keel_status allocate(void* native, int64_t bytes, void** out_block, void** out_memory) noexcept {
  Device& device = as_device(native);
  return on_device(device, [&] {
    require_feature("sharing");
    auto block = std::make_unique<Block>();
    try {
      allocate_pages(device, *block, bytes);
    } catch (const Error& error) {
      if (error.status() != KEEL_OUT_OF_MEMORY) throw;
      device.memory().empty();
      allocate_pages(device, *block, bytes);
    }
    *out_memory = block->memory;
    *out_block = block.release();
  });
}

void deallocate(void* device, void* native) noexcept {
  const std::unique_ptr<Block> block(static_cast<Block*>(native));
  as_device(device).run_quietly([&] {
    const char* const name = block->key.name.data();
    if (*name) (uses_public_calls() ? acl().aclrtIpcMemClose : acl().rtIpcDestroyMemoryName).unchecked(name);
    acl().aclrtFree(block->allocation);
  });
}

// The low half is the process's id on the host, which getpid() does not give in a container. The high half is one more
// than its device's id in a super pod, or 0.
keel_status identify(void* device, int64_t* out_importer) noexcept {
  return on_device(as_device(device), [&] {
    require_feature("sharing");
    int32_t pid = 0;
    acl().aclrtDeviceGetBareTgid ? acl().aclrtDeviceGetBareTgid(&pid)
                                 : acl().rtDeviceGetBareTgid(reinterpret_cast<uint32_t*>(&pid));
    const std::optional<uint32_t> in_pod = super_pod_device_id(as_device(device));
    *out_importer = static_cast<int64_t>((in_pod ? uint64_t{*in_pod + 1} << 32 : 0) | static_cast<uint32_t>(pid));
  });
}

void admit(const char* name, int64_t importer) {
  auto pid = static_cast<int32_t>(importer);
  const auto in_pod = static_cast<uint32_t>(importer >> 32);
  if (in_pod != 0 && acl().aclrtIpcMemImportPidInterServer) {
    aclrtServerPid server{in_pod - 1, &pid, 1};
    acl().aclrtIpcMemImportPidInterServer(name, &server, 1);
  } else if (in_pod != 0 && acl().rtSetIpcMemorySuperPodPid) {
    acl().rtSetIpcMemorySuperPodPid(name, in_pod - 1, &pid, 1);
  } else {
    uses_public_calls() ? acl().aclrtIpcMemSetImportPid(name, &pid, 1) : acl().rtSetIpcMemPid(name, &pid, 1);
  }
}

keel_status grant(void* device, void* native, int64_t importer, int32_t /*access*/,
                  keel_sharing_key* out_key) noexcept {
  Block& block = *static_cast<Block*>(native);
  return on_device(as_device(device), [&] {
    if (block.key.name[0] == '\0') {
      Key key{.physical_id = physical_id(as_device(device).index()).value_or(kUnknown)};
      uses_public_calls() ? acl().aclrtIpcMemGetExportKey(block.memory, block.bytes, key.name.data(), key.name.size(),
                                                          ACL_RT_IPC_MEM_EXPORT_FLAG_DEFAULT)
                          : acl().rtIpcSetMemoryName(block.memory, block.bytes, key.name.data(), key.name.size());
      block.key = key;
    }
    if (!block.admitted.contains(importer)) admit(block.key.name.data(), importer);
    block.admitted.insert(importer);
    std::memcpy(out_key->bytes, &block.key, sizeof block.key);
  });
}

// libruntime's call has no flag for this, so it works only if the exporter's device is visible here.
void enable_access_to(Device& device, int32_t exporters_id) {
  uint32_t count = 0;
  acl().aclrtGetDeviceCount(&count);
  for (int32_t peer = 0; std::cmp_less(peer, count); ++peer) {
    if (physical_id(peer) == exporters_id) return device.enable_access(peer);
  }
  fail(KEEL_UNSUPPORTED,
       "the memory is on the NPU with the physical id {}, which this CANN can reach only if "
       "ASCEND_RT_VISIBLE_DEVICES includes it",
       exporters_id);
}

void close_block(Device& device, const Block& block) {
  device.remove_distant(block.memory);
  uses_public_calls() ? acl().aclrtIpcMemClose(block.key.name.data()) : acl().rtIpcCloseMemory(block.memory);
}

keel_status open(void* native, const keel_sharing_key* given, int64_t bytes, int32_t /*access*/, void** out_block,
                 void** out_memory) noexcept {
  Device& device = as_device(native);
  return on_device(device, [&] {
    auto block = std::make_unique<Block>();
    Key& key = block->key;
    std::memcpy(static_cast<void*>(&key), given->bytes, sizeof key);
    if (key.name.back() != '\0') fail(KEEL_PROTOCOL_ERROR, "the exporter sent a name that has no end");
    const int32_t own_id = physical_id(device.index()).value_or(kUnknown);
    const bool known = own_id != kUnknown && key.physical_id != kUnknown;
    const bool distant = !known || own_id != key.physical_id;
    if (uses_public_calls()) {
      acl().aclrtIpcMemImportByKey(
          &block->memory, key.name.data(),
          distant ? ACL_RT_IPC_MEM_IMPORT_FLAG_ENABLE_PEER_ACCESS : ACL_RT_IPC_MEM_IMPORT_FLAG_DEFAULT);
    } else {
      if (distant && known) enable_access_to(device, key.physical_id);
      acl().rtIpcOpenMemory(&block->memory, key.name.data());
    }
    try {
      if (distant) device.add_distant(block->memory, bytes);
    } catch (...) {
      close_block(device, *block);
      throw;
    }
    *out_memory = block->memory;
    *out_block = block.release();
  });
}

void close(void* device, void* native) noexcept {
  const std::unique_ptr<Block> block(static_cast<Block*>(native));
  as_device(device).run_quietly([&] { close_block(as_device(device), *block); });
}

}  // namespace

void check_sharing_calls() {
  const Runtime& cann = acl();
  const std::string internal = lacking({&cann.rtIpcSetMemoryName, &cann.rtSetIpcMemPid, &cann.rtIpcOpenMemory,
                                        &cann.rtIpcCloseMemory, &cann.rtIpcDestroyMemoryName});
  if (!uses_public_calls() && !internal.empty()) {
    lose_feature("sharing", format("this CANN lacks {}, and also {}", lacking_public_calls(), internal));
  }
  if (!cann.aclrtDeviceGetBareTgid && !cann.rtDeviceGetBareTgid) {
    lose_feature("sharing", "this CANN lacks both aclrtDeviceGetBareTgid and rtDeviceGetBareTgid");
  }
  if (!cann.aclrtIpcMemImportPidInterServer && !cann.rtSetIpcMemorySuperPodPid) {
    lose_feature("super_pod_sharing",
                 "this CANN lacks both aclrtIpcMemImportPidInterServer and rtSetIpcMemorySuperPodPid");
  }
}

constinit const keel_driver_sharing kSharing{.size = sizeof(keel_driver_sharing),
                                             .allocate = allocate,
                                             .deallocate = deallocate,
                                             .identify = identify,
                                             .grant = grant,
                                             .open = open,
                                             .close = close};

}  // namespace keel::ascend
