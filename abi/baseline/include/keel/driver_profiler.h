/* Frozen by abi/check --record, without its comments. Do not edit. */
#ifndef KEEL_DRIVER_PROFILER_H
#define KEEL_DRIVER_PROFILER_H
#include <keel/driver.h>
KEEL_BEGIN_DECLS
#define KEEL_PROFILER_TABLE "profiler"
#define KEEL_PROFILER_NODE_TIMES 1U
#define KEEL_PROFILER_VENDOR 2U
#define KEEL_MARK_INSTANT 0
#define KEEL_MARK_BEGIN 1
#define KEEL_MARK_END 2
typedef struct keel_driver_profiler {
  size_t size;
  uint64_t flags;
  keel_status (*features)(void *device, keel_fact_fn add, void *sink);
  void (*fence_times)(void *device, void *fence, keel_time_fn report, void *sink);
  void (*mark)(void *device, void *stream, int32_t kind, const char *text);
  keel_status (*warm_up)(void *device);
  keel_status (*start)(void *device);
  void (*stop)(void *device);
} keel_driver_profiler;
KEEL_END_DECLS
#endif
