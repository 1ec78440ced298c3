/* Frozen by abi/check --record, without its comments. Do not edit. */
#ifndef KEEL_DRIVER_INTEROP_H
#define KEEL_DRIVER_INTEROP_H
#include <keel/driver.h>
KEEL_BEGIN_DECLS
#define KEEL_INTEROP_TABLE "interop"
typedef struct keel_driver_interop {
  size_t size;
  keel_status (*stream_adopt)(void *device, void *native, void **out_stream);
  keel_status (*peer_query)(void *device, void *peer, int32_t *out_can);
  keel_status (*peer_enable)(void *device, void *peer);
} keel_driver_interop;
KEEL_END_DECLS
#endif
