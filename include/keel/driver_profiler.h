/** @file The optional table "profiler": a driver's own times, and the way to its vendor's profiler. */
#ifndef KEEL_DRIVER_PROFILER_H
#define KEEL_DRIVER_PROFILER_H

#include <keel/driver.h>

KEEL_BEGIN_DECLS

#define KEEL_PROFILER_TABLE "profiler"

/** `fence_times` reports the steps of a graph too. */
#define KEEL_PROFILER_NODE_TIMES 1U
/** `start` and `stop` run a vendor's profiler, and do not merely switch the driver's own timing. */
#define KEEL_PROFILER_VENDOR 2U

#define KEEL_MARK_INSTANT 0
#define KEEL_MARK_BEGIN 1
#define KEEL_MARK_END 2 /**< Its text is empty. */

/** It grows only at its end, and every slot is optional. */
typedef struct keel_driver_profiler {
  size_t size;    /**< sizeof(keel_driver_profiler). */
  uint64_t flags; /**< KEEL_PROFILER_... */

  /** Calls `add(sink, ...)` for each further fact of keel_device_profiler_features(). */
  keel_status (*features)(void *device, keel_fact_fn add, void *sink);
  /** Reports when the work ran that a fence, which has been reached, ends: as a whole, and perhaps step by step. */
  void (*fence_times)(void *device, void *fence, keel_time_fn report, void *sink);
  /** Passes on a KEEL_MARK_... of the calling thread or, unless `stream` is NULL, in that stream's order. */
  void (*mark)(void *device, void *stream, int32_t kind, const char *text);

  /** Readies the vendor's profiler, which is not running. */
  keel_status (*warm_up)(void *device);
  /** Called when a trace is recording and the device is open, and was not so before. */
  keel_status (*start)(void *device);
  /** Follows each `start` that succeeded. */
  void (*stop)(void *device);
} keel_driver_profiler;

KEEL_END_DECLS

#endif
