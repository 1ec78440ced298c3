// Device memory, pinned memory, copies, and sharing between processes.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "state.h"

namespace cuda_double {
namespace {

// Where an allocation starts in its mapping, so that it is no better aligned than CUDA promises.
constexpr size_t kLead = 256;
// The rest of a larger one takes no memory until it is used.
constexpr size_t kMostPoisoned = 64 << 20;

struct IpcName {
  uint64_t magic, file_number, bytes;
  int process, file, device;
};
constexpr uint64_t kIpcMagic = 0x1BC0D0B1E;

std::vector<std::shared_ptr<Allocation>> &opened() {
  static auto &the = *new std::vector<std::shared_ptr<Allocation>>;
  return the;
}

void *as_pointer(uintptr_t address) { return reinterpret_cast<void *>(address); }
void *mapping_of(const Allocation &allocation) { return as_pointer(allocation.start - kLead); }

void set_open(Allocation &allocation, bool open) {
  mprotect(mapping_of(allocation), kLead + allocation.bytes, open ? PROT_READ | PROT_WRITE : PROT_NONE);
  allocation.open = open;
  if (!open || std::exchange(allocation.poisoned, true) || kernels_do_nothing()) return;
  memset(as_pointer(allocation.start), 0xFF, std::min(allocation.bytes, kMostPoisoned));
}

Allocation &map_allocation(const char *kind, size_t bytes, int file = -1) {
  require(bytes > 0, CUDA_ERROR_INVALID_VALUE, "the size is 0");
  require_no_capture();
  auto allocation = make_object<Allocation>(kind, &current());
  const int flags = file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED;
  void *const mapping = mmap(nullptr, kLead + bytes, PROT_NONE, flags, file, 0);
  require(mapping != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY, "");
  allocation->start = reinterpret_cast<uintptr_t>(mapping) + kLead;
  allocation->bytes = bytes;
  allocation->file = file;
  return *(state().allocations[allocation->start] = allocation);
}

std::shared_ptr<Allocation> allocation_at(uintptr_t address, size_t bytes = 1) {
  auto after = state().allocations.upper_bound(address);
  if (after == state().allocations.begin()) return nullptr;
  const auto &allocation = (--after)->second;
  return allocation->holds(address, bytes) && !allocation->was_reset() ? allocation : nullptr;
}

Allocation &whole_allocation(uintptr_t address, std::string_view kind) {
  const auto found = allocation_at(address);
  if (found && found->start == address && found->kind == kind) return *found;
  throw Failure{CUDA_ERROR_INVALID_VALUE, "the address is not the start of live memory of this kind"};
}

// CUDA does not promise to wait for work that uses it, so such work finds it gone.
void free_allocation(const Allocation &allocation) {
  require_no_capture();
  state().allocations.erase(uintptr_t{allocation.start});
}

void require_range(uintptr_t address, size_t bytes) {
  require(allocation_at(address, bytes) != nullptr, CUDA_ERROR_INVALID_VALUE, "the range is not in one allocation");
}

bool is_pinned(const void *memory, size_t bytes, CUstream stream) {
  const auto found = allocation_at(reinterpret_cast<uintptr_t>(memory));
  require(memory && (!found || found->pinned), CUDA_ERROR_INVALID_VALUE, "the host's memory is null, or a device's");
  require(found || !is_capturing(stream), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "it would capture pageable memory");
  if (found) require_range(reinterpret_cast<uintptr_t>(memory), bytes);
  return found != nullptr;
}

std::shared_ptr<Allocation> reach_or_fail(uintptr_t address, size_t bytes) {
  auto allocation = reach(address, bytes);
  require(allocation != nullptr, CUDA_ERROR_ILLEGAL_ADDRESS, "its memory has been freed, or is another device's");
  return allocation;
}

void copy_later(uintptr_t target, uintptr_t source, size_t bytes, CUstream stream) {
  enqueue(stream, {[=] {
            const auto kept = std::pair(reach_or_fail(target, bytes), reach_or_fail(source, bytes));
            memcpy(as_pointer(target), as_pointer(source), bytes);
          }});
}

// Moves it into a file, at the same address.
void make_shareable(Allocation &allocation) {
  await_pause();
  if (allocation.file >= 0) return;
  const size_t size = kLead + allocation.bytes;
  const bool was_open = allocation.open;
  allocation.file = memfd_create("cuda-double", MFD_CLOEXEC);
  set_open(allocation, true);
  const bool moved =
      write(allocation.file, mapping_of(allocation), size) == static_cast<ssize_t>(size) &&
      mmap(mapping_of(allocation), size, PROT_NONE, MAP_SHARED | MAP_FIXED, allocation.file, 0) != MAP_FAILED;
  set_open(allocation, was_open);
  require(moved, CUDA_ERROR_OUT_OF_MEMORY, "the double could not move it into a file");
}

uint64_t file_number(int file) {
  struct stat status{};
  return fstat(file, &status) == 0 ? status.st_ino : 0;
}

}  // namespace

Allocation::~Allocation() {
  if (start) munmap(mapping_of(*this), kLead + bytes);
  if (file >= 0) close(file);
  free(writers);
}

std::shared_ptr<Allocation> reach(uintptr_t address, size_t bytes) {
  const std::lock_guard lock(state().mutex);
  const Context &context = *running().context;
  auto found = allocation_at(address, bytes);
  if (!found || found->pinned) return found;
  if (found->context != &context && std::ranges::count(context.peers, found->context) == 0) return nullptr;
  if (!found->open) {
    set_open(*found, true);
    opened().push_back(found);
  }
  return found;
}

void close_memory() {
  for (const auto &allocation : opened()) set_open(*allocation, false);
  opened().clear();
}

}  // namespace cuda_double

using namespace cuda_double;

int cuda_double_reach(const void *address, size_t bytes) {
  if (bytes == 0 || reach(reinterpret_cast<uintptr_t>(address), bytes)) return 1;
  const std::lock_guard lock(state().mutex);
  running().context->lost = CUDA_ERROR_ILLEGAL_ADDRESS;
  note_rejection(__func__, {CUDA_ERROR_ILLEGAL_ADDRESS, "the range is not in one allocation"});
  return 0;
}

CUresult cuMemGetInfo_v2(size_t *available, size_t *total) {
  return call(__func__, Needs::context, [&] {
    *total = memory_bytes();
    *available = *total - std::min(*total, current().used_bytes);
  });
}

CUresult cuMemAlloc_v2(CUdeviceptr *memory, size_t bytes) {
  return call(__func__, Needs::context, [&] {
    require(bytes <= memory_bytes() && current().used_bytes <= memory_bytes() - bytes, CUDA_ERROR_OUT_OF_MEMORY, "");
    *memory = map_allocation("memory", bytes).start;
    current().used_bytes += bytes;
  });
}

CUresult cuMemFree_v2(CUdeviceptr memory) {
  return call(__func__, Needs::cleanup, [&] {
    if (memory == 0) return;
    current();
    const Allocation &allocation = whole_allocation(memory, "memory");
    require_no_capture();
    allocation.context->used_bytes -= allocation.bytes;
    free_allocation(allocation);
  });
}

CUresult cuMemHostAlloc(void **memory, size_t bytes, unsigned flags) {
  return call(__func__, Needs::context, [&] {
    require(flags < 8, CUDA_ERROR_INVALID_VALUE, "there is no such flag");
    Allocation &allocation = map_allocation("pinned", bytes);
    allocation.pinned = true;
    set_open(allocation, true);
    *memory = as_pointer(allocation.start);
  });
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *address, void *memory, unsigned flags) {
  return call(__func__, Needs::context, [&] {
    const auto found = allocation_at(reinterpret_cast<uintptr_t>(memory));
    require(found && found->pinned && flags == 0, CUDA_ERROR_INVALID_VALUE, "it is not pinned, or there are flags");
    *address = reinterpret_cast<uintptr_t>(memory);
  });
}

CUresult cuMemFreeHost(void *memory) {
  return call(__func__, Needs::cleanup, [&] {
    current();
    free_allocation(whole_allocation(reinterpret_cast<uintptr_t>(memory), "pinned"));
  });
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *start, size_t *bytes, CUdeviceptr address) {
  return call(__func__, Needs::context, [&] {
    const auto found = allocation_at(address);
    require(found != nullptr, CUDA_ERROR_NOT_FOUND, "");
    if (start) *start = found->start;
    if (bytes) *bytes = found->bytes;
  });
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values, CUdeviceptr address) {
  return call(__func__, Needs::init, [&] {
    constexpr CUpointer_attribute kDeviceOrdinal = 9;
    const auto found = allocation_at(address);
    for (unsigned i = 0; i < count; ++i) {
      if (attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE) {
        *static_cast<unsigned *>(values[i]) = !found ? 0 : found->pinned ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
      } else if (attributes[i] == kDeviceOrdinal) {
        *static_cast<int *>(values[i]) = found ? found->context->device : -2;
      } else if (attributes[i] == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR) {
        *static_cast<CUdeviceptr *>(values[i]) = found ? found->start : 0;
      } else {
        require(attributes[i] == CU_POINTER_ATTRIBUTE_RANGE_SIZE, CUDA_ERROR_INVALID_VALUE, "an attribute is unknown");
        *static_cast<size_t *>(values[i]) = found ? found->bytes : 0;
      }
    }
  });
}

// Pinned memory is read when the stream gets there, and pageable memory at once.
CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr target, const void *source, size_t bytes, CUstream stream) {
  return call(__func__, Needs::context, [&] {
    if (bytes == 0) return;
    require_range(target, bytes);
    if (is_pinned(source, bytes, stream)) return copy_later(target, reinterpret_cast<uintptr_t>(source), bytes, stream);
    enqueue(stream, {[target, staged = std::string(static_cast<const char *>(source), bytes)] {
              const auto kept = reach_or_fail(target, staged.size());
              staged.copy(static_cast<char *>(as_pointer(target)), staged.size());
            }});
  });
}

// To pageable memory, it returns once the copy is done.
CUresult cuMemcpyDtoHAsync_v2(void *target, CUdeviceptr source, size_t bytes, CUstream stream) {
  return call(__func__, Needs::context, [&] {
    if (bytes == 0) return;
    require_range(source, bytes);
    if (is_pinned(target, bytes, stream)) return copy_later(reinterpret_cast<uintptr_t>(target), source, bytes, stream);
    enqueue(stream, {[=] {
              const auto kept = reach_or_fail(source, bytes);
              memcpy(target, as_pointer(source), bytes);
            }});
    synchronize(stream);
  });
}

CUresult cuMemsetD8Async(CUdeviceptr target, unsigned char value, size_t bytes, CUstream stream) {
  return call(__func__, Needs::context, [&] {
    if (bytes == 0) return;
    require_range(target, bytes);
    enqueue(stream, {[=] {
              const auto kept = reach_or_fail(target, bytes);
              memset(as_pointer(target), value, bytes);
            }});
  });
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr memory) {
  return call(__func__, Needs::context, [&] {
    const auto kept = allocation_at(memory);
    Allocation &allocation = whole_allocation(memory, "memory");
    make_shareable(allocation);
    const IpcName name = {kIpcMagic,       file_number(allocation.file), allocation.bytes, getpid(),
                          allocation.file, allocation.context->device};
    *handle = {};
    memcpy(handle, &name, offsetof(IpcName, device) + sizeof name.device);
  });
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr *memory, CUipcMemHandle handle, unsigned flags) {
  return call(__func__, Needs::context, [&] {
    IpcName name;
    memcpy(&name, &handle, sizeof name);
    require(flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, CUDA_ERROR_INVALID_VALUE, "the flag for peers is not given");
    require(name.magic == kIpcMagic, CUDA_ERROR_INVALID_VALUE, "");
    require(name.process != getpid(), CUDA_ERROR_INVALID_CONTEXT, "the handle is this process's own");
    require(name.device == current().device || setting("CUDA_DOUBLE_PEERS", 1), CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, "");
    for (const auto &[start, known] : state().allocations) {
      if (known->ipc_name != name.file_number || known->context != &current() || known->was_reset()) continue;
      ++known->ipc_references;
      *memory = start;
      return;
    }
    const std::string path = "/proc/" + std::to_string(name.process) + "/fd/" + std::to_string(name.file);
    struct stat status{};
    require(stat(path.c_str(), &status) == 0 && status.st_ino == name.file_number, CUDA_ERROR_INVALID_HANDLE, "");
    const int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
    require(file >= 0, CUDA_ERROR_INVALID_HANDLE, "");
    Allocation &allocation = map_allocation("ipc", name.bytes, file);
    allocation.poisoned = true;
    allocation.ipc_name = name.file_number;
    allocation.ipc_references = 1;
    *memory = allocation.start;
  });
}

CUresult cuIpcCloseMemHandle(CUdeviceptr memory) {
  return call(__func__, Needs::cleanup, [&] {
    current();
    Allocation &allocation = whole_allocation(memory, "ipc");
    if (--allocation.ipc_references == 0) free_allocation(allocation);
  });
}
