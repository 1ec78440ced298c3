/* Memory shared between processes. Its bytes and a ledger are in one memfd, whose path in /proc is its name. */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "memory.h"

#define MOST_IMPORTERS 1000
#define PID_SHIFT 100000000 /* So that a driver which passes getpid() is found out. */

/* The page before the bytes. */
struct ledger {
  atomic_int named;
  atomic_int allowed_count;
  atomic_int allowed[MOST_IMPORTERS];
};
_Static_assert(sizeof(struct ledger) <= MOCKRT_PAGE_BYTES, "the ledger must fit its page");

static struct ledger *ledger_of(const struct allocation *allocation) {
  return (struct ledger *)(allocation->contents - MOCKRT_PAGE_BYTES);
}

static void name_of(const struct allocation *allocation, char *name) {
  snprintf(name, MOCKRT_NAME_BYTES, "/proc/%d/fd/%d", getpid(), allocation->file);
}

/* Takes over `file`. */
static struct allocation *map_file(struct device *device, int file, int64_t bytes) {
  char *pages = mmap(NULL, MOCKRT_PAGE_BYTES + bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  struct allocation *allocation = pages == MAP_FAILED ? NULL : add_allocation(device, pages + MOCKRT_PAGE_BYTES, bytes);
  if (allocation) {
    allocation->file = file;
    return allocation;
  }
  if (pages != MAP_FAILED) munmap(pages, MOCKRT_PAGE_BYTES + bytes);
  close(file);
  return NULL;
}

void unmap_shared(const struct allocation *allocation) {
  if (!allocation->imported) {
    ledger_of(allocation)->named = false;
    memset(allocation->contents, GARBAGE, allocation->bytes); /* Whatever importers remain. */
  }
  munmap(ledger_of(allocation), MOCKRT_PAGE_BYTES + allocation->bytes);
  close(allocation->file);
}

static mockrt_status allocate(struct device *device, void **address, int64_t bytes) {
  if (bytes % MOCKRT_PAGE_BYTES) return report(MOCKRT_BAD_ADDRESS, "shared memory comes in whole pages");
  const mockrt_status status = check_room(device, bytes);
  if (status) return status;
  const int file = memfd_create("mockrt", MFD_CLOEXEC);
  if (file >= 0 && ftruncate(file, MOCKRT_PAGE_BYTES + bytes) != 0) abort();
  const struct allocation *allocation = file < 0 ? NULL : map_file(device, file, bytes);
  if (!allocation) return report(MOCKRT_NO_MEMORY, "the host is out of memory");
  memset(allocation->contents, GARBAGE, bytes);
  *address = allocation->address;
  return MOCKRT_OK;
}

static const struct allocation *find_own(struct device *device, const void *address) {
  const struct allocation *allocation = *find_allocation(device, address);
  return allocation && allocation->file >= 0 && !allocation->imported ? allocation : NULL;
}

static mockrt_status give_name(struct device *device, void *address, char *name) {
  const struct allocation *allocation = find_own(device, address);
  if (!allocation) return report(MOCKRT_BAD_ADDRESS, "%p is not this process's shared memory", address);
  if (atomic_exchange(&ledger_of(allocation)->named, true)) return report(MOCKRT_BAD_ADDRESS, "it has a name already");
  name_of(allocation, name);
  return MOCKRT_OK;
}

static bool is_allowed(const struct ledger *ledger, int32_t pid) {
  for (int i = 0; i < ledger->allowed_count; ++i) {
    if (ledger->allowed[i] == pid) return true;
  }
  return false;
}

static mockrt_status allow(struct device *device, void *address, int32_t pid) {
  const struct allocation *allocation = find_own(device, address);
  if (!allocation || !ledger_of(allocation)->named) return report(MOCKRT_BAD_ADDRESS, "%p has no name", address);
  struct ledger *ledger = ledger_of(allocation);
  if (is_allowed(ledger, pid)) return MOCKRT_OK;
  if (ledger->allowed_count == MOST_IMPORTERS) return report(MOCKRT_NO_MEMORY, "too many importers");
  ledger->allowed[ledger->allowed_count] = pid;
  ++ledger->allowed_count;
  return MOCKRT_OK;
}

static bool is_mapped_here(const struct device *device, ino_t inode) {
  for (const struct allocation *allocation = device->allocations; allocation; allocation = allocation->next) {
    struct stat status;
    if (allocation->file >= 0 && fstat(allocation->file, &status) == 0 && status.st_ino == inode) return true;
  }
  return false;
}

static mockrt_status open_name(struct device *device, void **address, int64_t *bytes, const char *name) {
  struct stat status;
  const int file = open(name, O_RDWR | O_CLOEXEC);
  if (file < 0) return report(MOCKRT_BAD_ADDRESS, "nothing has that name");
  if (fstat(file, &status) != 0 || status.st_size <= MOCKRT_PAGE_BYTES || is_mapped_here(device, status.st_ino)) {
    close(file);
    return report(MOCKRT_BAD_ADDRESS, "that memory is not another process's, or is open already");
  }
  struct allocation *allocation = map_file(device, file, status.st_size - MOCKRT_PAGE_BYTES);
  if (!allocation) return report(MOCKRT_NO_MEMORY, "the host is out of memory");
  allocation->imported = true;
  if (!ledger_of(allocation)->named || !is_allowed(ledger_of(allocation), getpid() + PID_SHIFT)) {
    remove_allocation(device, allocation->address);
    return report(MOCKRT_BAD_ADDRESS, "this process is not allowed to open that name");
  }
  *address = allocation->address;
  *bytes = allocation->bytes;
  return MOCKRT_OK;
}

mockrt_status mockrt_ipc_pid(int32_t *pid) {
  *pid = getpid() + PID_SHIFT;
  return MOCKRT_OK;
}

mockrt_status mockrt_ipc_malloc(void **address, int64_t bytes) {
  struct device *device = lock_device(NULL);
  return device ? unlock_device(device, allocate(device, address, bytes)) : MOCKRT_WRONG_DEVICE;
}

mockrt_status mockrt_ipc_name(void *address, char *name) {
  struct device *device = lock_device(NULL);
  return device ? unlock_device(device, give_name(device, address, name)) : MOCKRT_WRONG_DEVICE;
}

mockrt_status mockrt_ipc_allow(void *address, int32_t pid) {
  struct device *device = lock_device(NULL);
  return device ? unlock_device(device, allow(device, address, pid)) : MOCKRT_WRONG_DEVICE;
}

mockrt_status mockrt_ipc_open(void **address, int64_t *bytes, const char *name) {
  struct device *device = lock_device(NULL);
  return device ? unlock_device(device, open_name(device, address, bytes, name)) : MOCKRT_WRONG_DEVICE;
}
