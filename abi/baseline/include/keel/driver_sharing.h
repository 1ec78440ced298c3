/* Frozen by abi/check --record, without its comments. Do not edit. */
#ifndef KEEL_DRIVER_SHARING_H
#define KEEL_DRIVER_SHARING_H
#include <keel/driver.h>
KEEL_BEGIN_DECLS
#define KEEL_SHARING_TABLE "sharing"
#define KEEL_SHARING_OUTLIVES_OWNER 1U
#define KEEL_SHARING_PROTECTS 2U
#define KEEL_ACCESS_READ_WRITE 0
#define KEEL_ACCESS_READ_ONLY 1
#define KEEL_SHARING_KEY_BYTES 252
typedef struct keel_sharing_key {
  int32_t descriptor;
  uint8_t bytes[KEEL_SHARING_KEY_BYTES];
} keel_sharing_key;
typedef struct keel_driver_sharing {
  size_t size;
  uint64_t flags;
  keel_status (*allocate)(void *device, int64_t bytes, void **out_block, void **out_memory);
  void (*deallocate)(void *device, void *block);
  keel_status (*identify)(void *device, int64_t *out_importer);
  keel_status (*grant)(void *device, void *block, int64_t importer, int32_t access, keel_sharing_key *out_key);
  keel_status (*open)(void *device, const keel_sharing_key *key, int64_t bytes, int32_t access, void **out_block,
                      void **out_memory);
  void (*close)(void *device, void *block);
} keel_driver_sharing;
KEEL_END_DECLS
#endif
