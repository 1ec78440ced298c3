/* Frozen by abi/check --record, without its comments. Do not edit. */
#ifndef KEEL_DRIVER_H
#define KEEL_DRIVER_H
#include <keel/driver_program.h>
#include <keel/driver_services.h>
KEEL_BEGIN_DECLS
#define KEEL_DRIVER_RUN_ON_HARDWARE 1U
#define KEEL_DRIVER_ADDRESSES 2U
#define KEEL_DRIVER_UPLOADS_AT_ONCE 4U
typedef void (*keel_fact_fn)(void *sink, const keel_attr *fact);
typedef struct keel_driver {
  size_t size;
  uint64_t needs_version;
  uint64_t flags;
  const char *description;
  keel_status (*device_count)(int32_t *out_count);
  keel_status (*device_open)(int32_t index, void **out_device);
  void (*device_close)(void *device);
  void (*device_rest)(void *device);
  keel_status (*context_open)(void *device, const keel_attr *options, size_t option_count, void **out_context,
                              int32_t *out_width, int32_t *out_capacity);
  void (*context_close)(void *context);
  keel_status (*context_facts)(void *context, keel_fact_fn add, void *sink);
  keel_status (*allocate)(void *device, int64_t bytes, void **out_memory);
  void (*deallocate)(void *device, void *memory, int64_t bytes);
  keel_status (*stream_create)(void *device, int32_t priority, void **out_stream);
  void (*stream_destroy)(void *device, void *stream);
  keel_status (*upload)(void *device, void *stream, const keel_buffer *target, const keel_layout *layout,
                        const void *source);
  keel_status (*download)(void *device, void *stream, void *target, const keel_buffer *source,
                          const keel_layout *layout);
  keel_status (*fence_record)(void *device, void *stream, void **out_fence);
  keel_status (*fence_wait)(void *device, void *fence, int64_t timeout_ns);
  void (*fence_destroy)(void *device, void *fence);
  keel_status (*supports)(void *context, const keel_program_node *node);
  keel_status (*prepare)(void *context, const keel_prepare_args *args, void **out_program);
  void (*program_destroy)(void *program);
  keel_status (*plan)(void *program, const keel_placement *placements, size_t value_count, void **out_plan,
                      int64_t *out_scratch_bytes);
  void (*plan_destroy)(void *plan);
  keel_status (*launch)(void *device, const keel_launch_args *args, int32_t *out_progress);
  const void *(*find_table)(const char *name);
  void (*missing_features)(keel_fact_fn add, void *sink);
} keel_driver;
typedef const keel_driver *(*keel_driver_entry_fn)(const keel_services *services);
__attribute__((visibility("default"))) const keel_driver *keel_driver_entry(const keel_services *services);
KEEL_END_DECLS
#endif
