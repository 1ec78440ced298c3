/**
 * @file The table through which Keel reaches every device, the host included.
 *
 * A plugin is a shared library called `keel-driver-NAME.so` that exports keel_driver_entry() and nothing else. Keel
 * owns queues, scheduling, validation and memory planning; the driver owns memory, kernels and fusion.
 *
 * Calls come from any thread, several at once, so a driver binds the vendor's thread context in each call. One stream
 * is given work by one thread at a time. A failing call returns the result of keel_services::fail.
 */
#ifndef KEEL_DRIVER_H
#define KEEL_DRIVER_H

#include <keel/driver_program.h>
#include <keel/driver_services.h>

KEEL_BEGIN_DECLS

/** The driver has run on real hardware, and counting its devices is harmless, so "auto" may choose it. */
#define KEEL_DRIVER_RUN_ON_HARDWARE 1U
/** Memory handles are addresses in one space, so Keel finds overlap and misalignment however tensors were wrapped. */
#define KEEL_DRIVER_ADDRESSES 2U
/** `upload` reads host memory before it returns, so Keel calls it only once the stream's earlier commands have ended.
 */
#define KEEL_DRIVER_UPLOADS_AT_ONCE 4U

/** Takes one fact, of any kind but a handle, and copies it. */
typedef void (*keel_fact_fn)(void *sink, const keel_attr *fact);

/** It grows only at its end. Keel treats slots past `size` as NULL, and ignores slots that it does not know. */
typedef struct keel_driver {
  size_t size;            /**< sizeof(keel_driver). */
  uint64_t needs_version; /**< The oldest Keel that it works with, as KEEL_MAKE_VERSION() packs it. */
  uint64_t flags;         /**< KEEL_DRIVER_... */
  const char *description;

  /** Counts the devices. This is the first call, so load vendor libraries here. Failing makes the driver unavailable.
   */
  keel_status (*device_count)(int32_t *out_count);
  /** Opens a processor, once for all of its contexts. It may be opened again before an earlier close has finished. */
  keel_status (*device_open)(int32_t index, void **out_device);
  /** Everything made from the device has been destroyed by now. */
  void (*device_close)(void *device);
  /** Optional. Joins the driver's idle threads, as the last context closes. Later work may start them again. */
  void (*device_rest)(void *device);

  /**
   * Optional; without it the context is the device, and options are refused. Checks the options of keel_device_open().
   *
   * Commands run side by side while their contexts' `*out_width`s add up to at most `*out_capacity`. Both start as 1.
   */
  keel_status (*context_open)(void *device, const keel_attr *options, size_t option_count, void **out_context,
                              int32_t *out_width, int32_t *out_capacity);
  /** Required with `context_open`. */
  void (*context_close)(void *context);
  /** Optional. Calls `add(sink, ...)` for each fact. */
  keel_status (*context_facts)(void *context, keel_fact_fn add, void *sink);

  /** Allocates at least one byte, aligned to 64. */
  keel_status (*allocate)(void *device, int64_t bytes, void **out_memory);
  /** No unfinished work uses the memory. */
  void (*deallocate)(void *device, void *memory, int64_t bytes);

  /** Creates the stream of one queue. A higher `priority` is more urgent. */
  keel_status (*stream_create)(void *device, int32_t priority, void **out_stream);
  /** The stream is idle. */
  void (*stream_destroy)(void *device, void *stream);
  /** Queues a copy from dense, unpinned host memory, which lasts until the next fence, to a strided tensor. */
  keel_status (*upload)(void *device, void *stream, const keel_buffer *target, const keel_layout *layout,
                        const void *source);
  /** The reverse of `upload`. */
  keel_status (*download)(void *device, void *stream, void *target, const keel_buffer *source,
                          const keel_layout *layout);
  /**
   * Marks the end of all that is in the stream. Keel records one after each launch or copy, even a failed one. If the
   * vendor cannot, wait for the stream and give a fence that has failed: repeated failures here mean a lost device.
   */
  keel_status (*fence_record)(void *device, void *stream, void **out_fence);
  /**
   * Gives KEEL_TIMEOUT, or the result of the work between the stream's previous fence and this one, which has then
   * stopped. The timeout may be 0 or KEEL_FOREVER, and may be rounded up to a millisecond.
   */
  keel_status (*fence_wait)(void *device, void *fence, int64_t timeout_ns);
  /** The fence has been reached. */
  void (*fence_destroy)(void *device, void *fence);

  /**
   * Gives KEEL_UNSUPPORTED, with the reason, for an operator or attribute that the driver cannot honour.
   * keel_tensor_copy() within a device is `elementwise` with `op="cast"`, and keel_tensor_fill() is `fill`.
   */
  keel_status (*supports)(void *context, const keel_program_node *node);
  /** Fuses, packs and compiles nodes that it supports. Constants are already on the device. */
  keel_status (*prepare)(void *context, const keel_prepare_args *args, void **out_program);
  /** Its plans have been destroyed by now. */
  void (*program_destroy)(void *program);
  /**
   * Specialises a program for one placement per value, which last until the call returns. It may still give
   * KEEL_UNSUPPORTED, for a type or layout. Many launches use a plan at once, each with its own scratch.
   */
  keel_status (*plan)(void *program, const keel_placement *placements, size_t value_count, void **out_plan,
                      int64_t *out_scratch_bytes);
  /** No unfinished work uses the plan. */
  void (*plan_destroy)(void *plan);
  /** Starts or continues a command. `*out_progress` is KEEL_LAUNCH_..., and starts as KEEL_LAUNCH_DONE. */
  keel_status (*launch)(void *device, const keel_launch_args *args, int32_t *out_progress);

  /** Optional. Gives the further table called `name`, which starts with its size, or NULL: driver_NAME.h. */
  const void *(*find_table)(const char *name);
  /** Optional. Calls `add(sink, ...)` with a text for each feature that this installation lacks, which says why. */
  void (*missing_features)(keel_fact_fn add, void *sink);
} keel_driver;

/** The type of keel_driver_entry(). */
typedef const keel_driver *(*keel_driver_entry_fn)(const keel_services *services);

/**
 * Defined by a plugin, not by Keel. Called once per load; it must start nothing. The table lasts until unloading.
 * @since 1.0
 */
__attribute__((visibility("default"))) const keel_driver *keel_driver_entry(const keel_services *services);

KEEL_END_DECLS

#endif
