/** @file The optional table "interop": working with the vendor's own streams, and with other devices. */
#ifndef KEEL_DRIVER_INTEROP_H
#define KEEL_DRIVER_INTEROP_H

#include <keel/driver.h>

KEEL_BEGIN_DECLS

#define KEEL_INTEROP_TABLE "interop"

/** It grows only at its end, and every slot is optional. Calls follow the rules of keel_driver. */
typedef struct keel_driver_interop {
  size_t size; /**< sizeof(keel_driver_interop). */

  /**
   * Like keel_driver::stream_create, but all work goes into `native`, which may be NULL and which others use too. Every
   * fence also stands for what they put in before it. `stream_destroy` leaves `native` as it is.
   */
  keel_status (*stream_adopt)(void *device, void *native, void **out_stream);

  /** Sets `*out_can`, which starts as 0, if `peer_enable` should work. `peer` is another of the driver's devices. */
  keel_status (*peer_query)(void *device, void *peer, int32_t *out_can);
  /** From now until `device` closes, its launches may get buffers of `peer`. It may be called again. */
  keel_status (*peer_enable)(void *device, void *peer);
} keel_driver_interop;

KEEL_END_DECLS

#endif
