// Named memory. A name leads to a file of its owner's: a page with the list of processes, and then the memory.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>

#include "state.h"

namespace cann_double {
namespace {

constexpr size_t kNameBytes = 65;
constexpr size_t kPage = 4096;
constexpr int64_t kAnyDevice = -1;

struct Header {
  uint64_t serial = 0;
  size_t bytes = 0;
  int32_t logical_id = 0;
  int64_t server = 0;
  bool open_to_all = false;
  size_t count = 0;
  std::array<std::pair<int64_t, int64_t>, 200> listed{};  // A process, and its device in a super pod.
};

struct Export {
  int descriptor;
  Header header;
  std::shared_ptr<Allocation> allocation;
  const void *memory;

  void publish() const {
    if (pwrite(descriptor, &header, sizeof header, 0) < 0)
      fail(ACL_ERROR_RT_DRV_INTERNAL_ERROR, "the list was not written");
  }
};

struct Names {
  std::mutex mutex;  // It comes before the main lock.
  uint64_t serial = 0;
  std::map<std::string, Export> exports;
  std::multimap<std::string, const void *> imports;
};

// As in a container, the driver does not know a process by getpid().
int32_t bare_pid() { return getpid() + (1 << 23); }

std::string checked(const char *name) {
  current_device();
  expect(name != nullptr, ACL_ERROR_INVALID_PARAM, "the name is NULL");
  return name;
}

aclError admit(const char *name, int64_t device, const int32_t *pids, size_t count) {
  const std::lock_guard lock(the<Names>().mutex);
  const auto found = the<Names>().exports.find(checked(name));
  expect(found != the<Names>().exports.end() && pids && count > 0, ACL_ERROR_RT_PARAM_INVALID,
         "the name is not this process's, or the list is empty");
  if (device != kAnyDevice && !server()) fail(ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "this is no super pod");
  Header &header = found->second.header;
  if (count > header.listed.size() - header.count) fail(ACL_ERROR_RT_DRV_INTERNAL_ERROR, "the list is full");
  for (size_t i = 0; i < count; ++i) header.listed[header.count++] = {pids[i], device};
  found->second.publish();
  return ACL_SUCCESS;
}

struct File {
  explicit File(const std::string &name)
      : descriptor(open(("/proc/" + name.substr(0, name.find('#'))).c_str(), O_RDWR | O_CLOEXEC)) {}
  ~File() { close(descriptor); }
  File(const File &) = delete;
  File &operator=(const File &) = delete;
  int descriptor;
};

}  // namespace

aclError aclrtDeviceGetBareTgid(int32_t *pid) {
  given(pid) = bare_pid();
  return ACL_SUCCESS;
}

rtError_t rtDeviceGetBareTgid(uint32_t *pid) { return aclrtDeviceGetBareTgid(reinterpret_cast<int32_t *>(pid)); }

aclError aclrtIpcMemGetExportKey(void *memory, size_t bytes, char *key, size_t room, uint64_t flags) {
  expect(key && room >= kNameBytes && bytes > 0, ACL_ERROR_RT_PARAM_INVALID, "a name needs 65 bytes, and a range some");
  const std::shared_ptr<Allocation> allocation = find_allocation(memory, bytes);
  expect(!allocation->imported && allocation->device == current_device(), ACL_ERROR_RT_PARAM_INVALID,
         "the memory is not this device's own");
  expect((reinterpret_cast<uintptr_t>(memory) | bytes) % allocation->page == 0, ACL_ERROR_RT_DRV_INTERNAL_ERROR,
         "the range is not whole pages");
  auto &names = the<Names>();
  const std::lock_guard lock(names.mutex);
  expect(std::ranges::none_of(names.exports, [&](const auto &other) { return other.second.memory == memory; }),
         ACL_ERROR_RT_DRV_INTERNAL_ERROR, "the range has a name already");
  const Export made{memfd_create("cann-double", MFD_CLOEXEC),
                    {.serial = ++names.serial,
                     .bytes = bytes,
                     .logical_id = logical_id(allocation->device),
                     .server = server().value_or(-1),
                     .open_to_all = flags == ACL_RT_IPC_MEM_EXPORT_FLAG_DISABLE_PID_VALIDATION},
                    allocation,
                    memory};
  made.publish();
  std::byte *const contents = reach(memory, bytes);
  if (pwrite(made.descriptor, contents, bytes, kPage) != static_cast<ssize_t>(bytes) ||
      mmap(contents, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, made.descriptor, kPage) == MAP_FAILED) {
    fail(ACL_ERROR_RT_MEMORY_ALLOCATION, "the host has no room");
  }
  const std::string name =
      std::to_string(getpid()) + "/fd/" + std::to_string(made.descriptor) + "#" + std::to_string(names.serial);
  std::memcpy(key, name.c_str(), name.size() + 1);
  names.exports.emplace(name, made);
  ++allocation->names;
  count_live("ipc", 1);
  return ACL_SUCCESS;
}

rtError_t rtIpcSetMemoryName(const void *memory, uint64_t bytes, char *name, uint32_t room) {
  return aclrtIpcMemGetExportKey(const_cast<void *>(memory), bytes, name, room, 0);
}

aclError aclrtIpcMemSetImportPid(const char *key, int32_t *pids, size_t count) {
  return admit(key, kAnyDevice, pids, count);
}

rtError_t rtSetIpcMemPid(const char *name, int32_t *pids, int32_t count) {
  return admit(name, kAnyDevice, pids, count);
}

rtError_t rtSetIpcMemorySuperPodPid(const char *name, uint32_t sdid, int32_t *pids, int32_t count) {
  return admit(name, sdid, pids, count);
}

aclError aclrtIpcMemImportPidInterServer(const char *key, aclrtServerPid *servers, size_t count) {
  for (size_t i = 0; i < count; ++i) admit(key, servers[i].sdid, servers[i].pid, servers[i].num);
  return ACL_SUCCESS;
}

aclError aclrtIpcMemImportByKey(void **memory, const char *key, uint64_t flags) {
  const std::string name = checked(key);
  const File file(name);
  Header header;
  if (pread(file.descriptor, &header, sizeof header, 0) != sizeof header ||
      !name.ends_with("#" + std::to_string(header.serial))) {
    fail(ACL_ERROR_RT_DRV_INTERNAL_ERROR, "no memory has this name");
  }
  const int32_t device = current_device();
  const bool same_server = header.server == server().value_or(-1);
  const auto lists = [&](int64_t on) {
    return std::ranges::count(header.listed, std::pair<int64_t, int64_t>(bare_pid(), on)) > 0;
  };
  expect(header.open_to_all || (same_server && lists(kAnyDevice)) || lists(super_pod_device_id(device)),
         ACL_ERROR_RT_DRV_INTERNAL_ERROR, "this process is not on the memory's list");

  const auto allocation = std::make_shared<Allocation>(header.bytes, file.descriptor, kPage);
  allocation->device = device;
  allocation->imported = true;
  allocation->distant = !same_server || header.logical_id != logical_id(device);
  allocation->reachable =
      !allocation->distant || !same_server || flags == ACL_RT_IPC_MEM_IMPORT_FLAG_ENABLE_PEER_ACCESS;
  uint32_t count = 0;
  aclrtGetDeviceCount(&count);
  for (int32_t peer = 0; peer < static_cast<int32_t>(count); ++peer) {
    allocation->reachable |= logical_id(peer) == header.logical_id && has_peer_access(device, peer);
  }
  add_allocation(allocation);
  const std::lock_guard lock(the<Names>().mutex);
  the<Names>().imports.emplace(name, given(memory) = allocation->address);
  count_live("ipc", 1);
  return ACL_SUCCESS;
}

rtError_t rtIpcOpenMemory(void **memory, const char *name) { return aclrtIpcMemImportByKey(memory, name, 0); }

rtError_t rtIpcCloseMemory(const void *memory) {
  current_device();
  const std::lock_guard lock(the<Names>().mutex);
  expect(std::erase_if(the<Names>().imports, [&](const auto &entry) { return entry.second == memory; }) == 1,
         ACL_ERROR_RT_PARAM_INVALID, "the memory was not imported");
  remove_allocation(memory);
  count_live("ipc", -1);
  return ACL_SUCCESS;
}

rtError_t rtIpcDestroyMemoryName(const char *name) {
  const std::lock_guard lock(the<Names>().mutex);
  const auto node = the<Names>().exports.extract(checked(name));
  expect(!node.empty(), ACL_ERROR_RT_PARAM_INVALID, "the name is not this process's");
  close(node.mapped().descriptor);
  --node.mapped().allocation->names;
  count_live("ipc", -1);
  return ACL_SUCCESS;
}

aclError aclrtIpcMemClose(const char *key) {
  std::unique_lock lock(the<Names>().mutex);
  const auto found = the<Names>().imports.find(checked(key));
  const void *const memory = found == the<Names>().imports.end() ? nullptr : found->second;
  lock.unlock();
  return memory ? rtIpcCloseMemory(memory) : rtIpcDestroyMemoryName(key);
}

}  // namespace cann_double
