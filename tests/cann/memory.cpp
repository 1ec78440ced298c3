// Memory and copies. A device address is one that no process can map, and is never given out twice.
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <vector>

#include "state.h"

namespace cann_double {
namespace {

constexpr uintptr_t kFirstAddress = uintptr_t{0x40} << 48;
constexpr size_t kHugePage = 2 << 20;
constexpr size_t kDeviceBytes = size_t{32} << 30;
// What nothing has written yet reads as NaN or -1, as far as that is cheap.
constexpr size_t kPoisonedBytes = 256 << 10;

struct Memory {
  uintptr_t next_address = kFirstAddress;
  std::map<const std::byte *, std::shared_ptr<Allocation>> allocations;
  std::map<const std::byte *, std::shared_ptr<Allocation>> pinned;
  std::map<int32_t, size_t> used;
};

thread_local std::vector<std::shared_ptr<Allocation>> reached;

size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

std::shared_ptr<Allocation> holder(const std::map<const std::byte *, std::shared_ptr<Allocation>> &all,
                                   const void *address, size_t bytes) {
  const Lock lock;
  const auto above = all.upper_bound(static_cast<const std::byte *>(address));
  if (above == all.begin()) return nullptr;
  const auto &[start, allocation] = *std::prev(above);
  const size_t offset = reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(start);
  return offset <= allocation->bytes && bytes <= allocation->bytes - offset ? allocation : nullptr;
}

bool is_pinned(const void *address, size_t bytes) { return holder(the<Memory>().pinned, address, bytes) != nullptr; }

struct Copy {
  void *target;
  size_t target_pitch;
  const void *source;
  size_t source_pitch;
  size_t width;
  size_t height;
  aclrtMemcpyKind kind;

  [[nodiscard]] size_t span(size_t pitch) const { return (height - 1) * pitch + width; }
  [[nodiscard]] bool to_device() const {
    return kind == ACL_MEMCPY_HOST_TO_DEVICE || kind == ACL_MEMCPY_DEVICE_TO_DEVICE;
  }
  [[nodiscard]] bool from_device() const {
    return kind == ACL_MEMCPY_DEVICE_TO_HOST || kind == ACL_MEMCPY_DEVICE_TO_DEVICE;
  }
  [[nodiscard]] bool pinned() const {
    return (to_device() || is_pinned(target, span(target_pitch))) &&
           (from_device() || is_pinned(source, span(source_pitch)));
  }

  void check(bool queued) const {
    expect(target && source && kind >= 0 && kind <= ACL_MEMCPY_DEVICE_TO_DEVICE, ACL_ERROR_INVALID_PARAM,
           "an argument is invalid");
    expect(is_device_address(target) == to_device() && is_device_address(source) == from_device(),
           ACL_ERROR_RT_PARAM_INVALID, "the kind of copy does not fit its addresses");
    const bool distant = (to_device() && find_allocation(target, span(target_pitch))->distant) ||
                         (from_device() && find_allocation(source, span(source_pitch))->distant);
    expect(!distant || (queued && kind == ACL_MEMCPY_DEVICE_TO_DEVICE), ACL_ERROR_RT_PARAM_INVALID,
           "memory imported from another device takes only asynchronous copies between devices");
  }

  void run() const {
    auto *const to = to_device() ? reach(target, span(target_pitch)) : static_cast<std::byte *>(target);
    const auto *const from = from_device() ? reach(source, span(source_pitch)) : static_cast<const std::byte *>(source);
    for (size_t row = 0; row < height; ++row) std::memmove(to + row * target_pitch, from + row * source_pitch, width);
  }

  aclError queue(aclrtStream stream) const {
    check_stream(stream);
    if (kind == ACL_MEMCPY_HOST_TO_HOST)
      fail(ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "a stream does not copy within the host");
    check(true);
    if (!pinned()) {
      aclrtSynchronizeStream(stream);
      run();
      return ACL_SUCCESS;
    }
    enqueue(stream, [*this] {
      expect(pinned(), ACL_ERROR_RT_PARAM_INVALID, "pinned memory was freed before its copy");
      run();
    });
    return ACL_SUCCESS;
  }
};

}  // namespace

Allocation::Allocation(size_t size, int descriptor, size_t offset) : bytes(size) {
  const int flags = descriptor < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED;
  contents = static_cast<std::byte *>(
      mmap(nullptr, bytes + 4096, PROT_READ | PROT_WRITE, flags, descriptor, static_cast<off_t>(offset)));
  if (contents == MAP_FAILED) fail(ACL_ERROR_RT_MEMORY_ALLOCATION, "the host has no room");
}

Allocation::~Allocation() { munmap(contents - reinterpret_cast<uintptr_t>(contents) % 4096, bytes + 4096); }

void add_allocation(const std::shared_ptr<Allocation> &allocation) {
  const Lock lock;
  auto &memory = the<Memory>();
  const uintptr_t address = memory.next_address + reinterpret_cast<uintptr_t>(allocation->contents) % 4096;
  memory.next_address = round_up(address + allocation->bytes, kHugePage) + kHugePage;
  allocation->address = reinterpret_cast<std::byte *>(address);  // NOLINT(performance-no-int-to-ptr)
  memory.allocations[allocation->address] = allocation;
}

void remove_allocation(const void *address) {
  const Lock lock;
  the<Memory>().allocations.erase(static_cast<const std::byte *>(address));
}

std::shared_ptr<Allocation> find_allocation(const void *address, size_t bytes) {
  std::shared_ptr<Allocation> found = holder(the<Memory>().allocations, address, bytes);
  expect(found != nullptr, ACL_ERROR_RT_PARAM_INVALID, "the range is not within live device memory");
  return found;
}

bool is_device_address(const void *address) {
  return reinterpret_cast<uintptr_t>(address) >> 52 == kFirstAddress >> 52;
}

std::byte *reach(const void *address, size_t bytes) {
  const std::shared_ptr<Allocation> found = find_allocation(address, bytes);
  expect(found->reachable && has_peer_access(current_device(), found->device), ACL_ERROR_RT_PARAM_INVALID,
         "the memory is another device's, and peer access is not enabled");
  reached.push_back(found);
  return found->contents + (static_cast<const std::byte *>(address) - found->address);
}

void forget_reached() noexcept { reached.clear(); }

aclError aclrtMalloc(void **memory, size_t bytes, aclrtMemMallocPolicy policy) {
  expect(memory && bytes > 0, ACL_ERROR_INVALID_PARAM, "the pointer is NULL or the size is 0");
  const int32_t device = current_device();
  if (const Lock lock; bytes > kDeviceBytes - the<Memory>().used[device])
    fail(ACL_ERROR_RT_MEMORY_ALLOCATION, "the device is full");
  const auto allocation = std::make_shared<Allocation>(bytes);
  allocation->device = device;
  const bool huge =
      policy % 3 == ACL_MEM_MALLOC_HUGE_ONLY || (policy % 3 == ACL_MEM_MALLOC_HUGE_FIRST && bytes > kHugePage / 2);
  if (huge) {
    allocation->page = kHugePage;
  } else {
    allocation->contents += 64;
  }
  std::memset(allocation->contents, 0xFF, std::min(bytes, kPoisonedBytes));
  add_allocation(allocation);
  *memory = allocation->address;
  count_live("memory", 1);
  const Lock lock;
  the<Memory>().used[device] += bytes;
  return ACL_SUCCESS;
}

aclError aclrtFree(void *memory) {
  expect(memory != nullptr, ACL_ERROR_INVALID_PARAM, "the pointer is NULL");
  current_device();
  const std::shared_ptr<Allocation> found = find_allocation(memory, 0);
  expect(found->address == memory && !found->imported, ACL_ERROR_RT_PARAM_INVALID,
         "aclrtMalloc did not give this pointer");
  expect(found->names == 0, ACL_ERROR_RT_PARAM_INVALID, "the memory's name has not been withdrawn");
  remove_allocation(memory);
  count_live("memory", -1);
  const Lock lock;
  the<Memory>().used[found->device] -= found->bytes;
  return ACL_SUCCESS;
}

aclError aclrtMallocHost(void **memory, size_t bytes) {
  expect(memory && bytes > 0, ACL_ERROR_INVALID_PARAM, "the pointer is NULL or the size is 0");
  current_device();
  const auto allocation = std::make_shared<Allocation>(bytes);
  *memory = allocation->contents;
  count_live("pinned", 1);
  const Lock lock;
  the<Memory>().pinned[allocation->contents] = allocation;
  return ACL_SUCCESS;
}

aclError aclrtFreeHost(void *memory) {
  current_device();
  const Lock lock;
  expect(the<Memory>().pinned.erase(static_cast<std::byte *>(memory)) == 1, ACL_ERROR_RT_PARAM_INVALID,
         "aclrtMallocHost did not give this pointer");
  count_live("pinned", -1);
  return ACL_SUCCESS;
}

aclError aclrtGetMemInfo(aclrtMemAttr kind, size_t *available, size_t *total) {
  const int32_t device = current_device();
  const Lock lock;
  given(total) = kind == ACL_HBM_MEM ? kDeviceBytes : 0;
  given(available) = kind == ACL_HBM_MEM ? kDeviceBytes - the<Memory>().used[device] : 0;
  return ACL_SUCCESS;
}

// It waits for no stream.
aclError aclrtMemcpy(void *target, size_t room, const void *source, size_t bytes, aclrtMemcpyKind kind) {
  expect(bytes <= room, ACL_ERROR_RT_PARAM_INVALID, "the target has too little room");
  current_device();
  const Copy copy{target, bytes, source, bytes, bytes, 1, kind};
  if (bytes == 0) return ACL_SUCCESS;
  copy.check(false);
  copy.run();
  return ACL_SUCCESS;
}

aclError aclrtMemcpyAsync(void *target, size_t room, const void *source, size_t bytes, aclrtMemcpyKind kind,
                          aclrtStream stream) {
  expect(bytes <= room, ACL_ERROR_RT_PARAM_INVALID, "the target has too little room");
  return bytes == 0 ? ACL_SUCCESS : Copy{target, bytes, source, bytes, bytes, 1, kind}.queue(stream);
}

aclError aclrtMemcpy2dAsync(void *target, size_t target_pitch, const void *source, size_t source_pitch, size_t width,
                            size_t height, aclrtMemcpyKind kind, aclrtStream stream) {
  expect(width > 0 && width <= std::min({target_pitch, source_pitch, size_t{5'000'000}}) && height > 0 &&
             height <= 5 << 20,
         ACL_ERROR_INVALID_PARAM, "the width or the height is out of range");
  return Copy{target, target_pitch, source, source_pitch, width, height, kind}.queue(stream);
}

aclError aclrtMemset(void *target, size_t room, int32_t value, size_t bytes) {
  expect(bytes <= room, ACL_ERROR_RT_PARAM_INVALID, "the target has too little room");
  std::memset(is_pinned(target, bytes) ? target : reach(target, bytes), value, bytes);
  return ACL_SUCCESS;
}

aclError aclrtMemsetAsync(void *target, size_t room, int32_t value, size_t bytes, aclrtStream stream) {
  expect(bytes <= room, ACL_ERROR_RT_PARAM_INVALID, "the target has too little room");
  if (!is_pinned(target, bytes)) find_allocation(target, bytes);
  enqueue(stream, [=] { aclrtMemset(target, room, value, bytes); });
  return ACL_SUCCESS;
}

}  // namespace cann_double
