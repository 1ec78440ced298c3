#include "sharing.h"

#include <stdlib.h>
#include <string.h>

#include "vendor.h"

struct block {
  void *address;
  char name[MOCKRT_NAME_BYTES]; /* Kept, since the runtime gives it only once. */
};

static keel_status hand_over(void *device, void *address, void **out_block, void **out_memory) {
  struct block *block = calloc(1, sizeof *block);
  if (!block) {
    CALL(device, free, address);
    return refuse(KEEL_OUT_OF_MEMORY, "cannot allocate a block");
  }
  *out_memory = block->address = address;
  *out_block = block;
  return KEEL_OK;
}

static keel_status allocate(void *device, int64_t bytes, void **out_block, void **out_memory) {
  void *address = NULL;
  const int64_t pages = (bytes + MOCKRT_PAGE_BYTES - 1) / MOCKRT_PAGE_BYTES;
  const keel_status status = CALL(device, ipc_malloc, &address, pages * MOCKRT_PAGE_BYTES);
  return status ? status : hand_over(device, address, out_block, out_memory);
}

static void let_go(void *device, void *block) {
  CALL(device, free, ((struct block *)block)->address);
  free(block);
}

static keel_status identify(void *device, int64_t *out_importer) {
  int32_t pid = 0;
  const keel_status status = CALL(device, ipc_pid, &pid);
  *out_importer = pid;
  return status;
}

static keel_status grant(void *device, void *own, int64_t importer, int32_t access, keel_sharing_key *out_key) {
  struct block *block = own;
  if (access != KEEL_ACCESS_READ_WRITE) return refuse(KEEL_INTERNAL, "the mock did not offer to protect memory");
  const keel_status status = *block->name ? KEEL_OK : CALL(device, ipc_name, block->address, block->name);
  memcpy(out_key->bytes, block->name, sizeof block->name);
  return status ? status : CALL(device, ipc_allow, block->address, (int32_t)importer);
}

static keel_status open_block(void *device, const keel_sharing_key *key, int64_t bytes, int32_t access,
                              void **out_block, void **out_memory) {
  (void)access;
  if (!memchr(key->bytes, 0, MOCKRT_NAME_BYTES)) return refuse(KEEL_PROTOCOL_ERROR, "the key holds no name");
  void *address = NULL;
  int64_t opened_bytes = 0;
  const keel_status status = CALL(device, ipc_open, &address, &opened_bytes, (const char *)key->bytes);
  if (status) return status;
  if (opened_bytes >= bytes) return hand_over(device, address, out_block, out_memory);
  CALL(device, free, address);
  return refuse(KEEL_PROTOCOL_ERROR, "the memory is smaller than its exporter said");
}

const keel_driver_sharing sharing_table = {
    .size = sizeof sharing_table,
    .allocate = allocate,
    .deallocate = let_go,
    .identify = identify,
    .grant = grant,
    .open = open_block,
    .close = let_go,
};
