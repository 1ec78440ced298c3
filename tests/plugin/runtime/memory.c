#include "memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "elements.h"

/* All bits set is NaN in every float type, so a read of unwritten memory shows. */
#define GARBAGE 0xFF

struct allocation {
  struct allocation *next;
  char *address;
  int64_t bytes;
  char contents[];
};

static mockrt_status allocate(struct device *device, void **address, int64_t bytes) {
  if (fault_is_due(device, MOCKRT_FAULT_MALLOC)) return MOCKRT_NO_MEMORY;
  if (bytes <= 0 || bytes > MOCKRT_DEVICE_BYTES - device->usage.bytes) {
    return report(MOCKRT_NO_MEMORY, "cannot allocate %" PRId64 " bytes", bytes);
  }
  struct allocation *allocation = malloc(sizeof *allocation + bytes);
  void *pages = allocation ? mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : MAP_FAILED;
  if (pages == MAP_FAILED) {
    free(allocation);
    return report(MOCKRT_NO_MEMORY, "the host is out of memory");
  }
  *allocation = (struct allocation){.next = device->allocations, .address = pages, .bytes = bytes};
  memset(allocation->contents, GARBAGE, bytes);
  device->allocations = allocation;
  device->usage.bytes += bytes;
  *address = pages;
  return MOCKRT_OK;
}

static mockrt_status deallocate(struct device *device, void *address) {
  for (struct allocation **link = &device->allocations; *link; link = &(*link)->next) {
    struct allocation *allocation = *link;
    if (allocation->address != address) continue;
    *link = allocation->next;
    device->usage.bytes -= allocation->bytes;
    munmap(address, allocation->bytes);
    free(allocation);
    return MOCKRT_OK;
  }
  return report(MOCKRT_BAD_ADDRESS, "%p was not allocated on this device", address);
}

mockrt_status mockrt_malloc(void **address, int64_t bytes) {
  struct device *device = lock_device(NULL);
  return device ? unlock_device(device, allocate(device, address, bytes)) : MOCKRT_WRONG_DEVICE;
}

mockrt_status mockrt_free(void *address) {
  struct device *device = lock_device(NULL);
  return device ? unlock_device(device, deallocate(device, address)) : MOCKRT_WRONG_DEVICE;
}

mockrt_status translate(const struct device *device, mockrt_tensor *tensor) {
  if (!is_present(tensor) || element_count(tensor) == 0) return MOCKRT_OK;
  const int64_t size = element_size(tensor->type);
  int64_t lowest = 0;
  int64_t end = size;
  for (int axis = 0; axis < tensor->rank; ++axis) {
    const int64_t reach = (tensor->shape[axis] - 1) * tensor->strides[axis] * size;
    *(reach < 0 ? &lowest : &end) += reach;
  }
  for (struct allocation *allocation = device->allocations; allocation; allocation = allocation->next) {
    const int64_t offset = (intptr_t)tensor->address - (intptr_t)allocation->address;
    if (offset + lowest >= 0 && offset + end <= allocation->bytes) {
      tensor->address = allocation->contents + offset;
      return MOCKRT_OK;
    }
  }
  return report(MOCKRT_BAD_ADDRESS, "the tensor at %p reaches outside device memory", (void *)tensor->address);
}
