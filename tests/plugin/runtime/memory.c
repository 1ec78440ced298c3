#include "memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "elements.h"

mockrt_status check_room(struct device *device, int64_t bytes) {
  if (fault_is_due(device, MOCKRT_FAULT_MALLOC)) return MOCKRT_NO_MEMORY;
  if (bytes > 0 && bytes <= MOCKRT_DEVICE_BYTES - device->usage.bytes) return MOCKRT_OK;
  return report(MOCKRT_NO_MEMORY, "cannot allocate %" PRId64 " bytes", bytes);
}

struct allocation *add_allocation(struct device *device, char *contents, int64_t bytes) {
  struct allocation *allocation = malloc(sizeof *allocation);
  void *pages = allocation ? mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : MAP_FAILED;
  if (pages == MAP_FAILED) {
    free(allocation);
    return NULL;
  }
  *allocation = (struct allocation){
      .next = device->allocations, .address = pages, .bytes = bytes, .contents = contents, .file = -1};
  device->allocations = allocation;
  device->usage.bytes += bytes;
  return allocation;
}

struct allocation **find_allocation(struct device *device, const void *address) {
  struct allocation **link = &device->allocations;
  while (*link && (*link)->address != address) link = &(*link)->next;
  return link;
}

mockrt_status remove_allocation(struct device *device, void *address) {
  struct allocation **link = find_allocation(device, address), *allocation = *link;
  if (!allocation) return report(MOCKRT_BAD_ADDRESS, "%p was not allocated on this device", address);
  *link = allocation->next;
  device->usage.bytes -= allocation->bytes;
  munmap(address, allocation->bytes);
  if (allocation->file >= 0) {
    unmap_shared(allocation);
  } else {
    free(allocation->contents);
  }
  free(allocation);
  return MOCKRT_OK;
}

static mockrt_status allocate(struct device *device, void **address, int64_t bytes) {
  const mockrt_status status = check_room(device, bytes);
  if (status) return status;
  char *contents = malloc(bytes);
  const struct allocation *allocation = contents ? add_allocation(device, contents, bytes) : NULL;
  if (!allocation) {
    free(contents);
    return report(MOCKRT_NO_MEMORY, "the host is out of memory");
  }
  memset(contents, GARBAGE, bytes);
  *address = allocation->address;
  return MOCKRT_OK;
}

mockrt_status mockrt_malloc(void **address, int64_t bytes) {
  struct device *device = lock_device(NULL);
  return device ? unlock_device(device, allocate(device, address, bytes)) : MOCKRT_WRONG_DEVICE;
}

mockrt_status mockrt_free(void *address) {
  struct device *device = lock_device(NULL);
  return device ? unlock_device(device, remove_allocation(device, address)) : MOCKRT_WRONG_DEVICE;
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
