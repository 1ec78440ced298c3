/** @file Devices. A keel_device is one user's context on a processor; contexts share its threads and scheduler. */
#ifndef KEEL_DEVICE_H
#define KEEL_DEVICE_H

#include <keel/attr.h>

KEEL_BEGIN_DECLS

/**
 * Describes every driver, working or not. This loads each plugin and asks it for its devices.
 *
 * `search_path` (text) has the folders searched, joined by ':'. `drivers` has an entry per driver, holding:
 *  - `available` (int) and, when that is 0, `reason` (text);
 *  - `path` (text; empty for the built-in driver), `description` (text), `run_on_hardware` (int);
 *  - `missing_features`: a text for each feature that the vendor's libraries here are too old for, saying why;
 *  - `devices` (int): its devices are "NAME:0" and up;
 *  - `libraries`: an entry per vendor library that it asked for, holding `path` (text; empty if not loaded),
 *    `searched` (text), `reason` (text; if not loaded) and `symbols`. That has an entry per symbol, holding
 *    `found_as` (text; empty if missing), `calls` and `total_ns` (ints).
 * @since 1.0
 */
KEEL_API keel_status keel_driver_list(keel_facts **out_facts) KEEL_NOEXCEPT;

/**
 * Opens a context on the processor `name`: "host", "DRIVER:INDEX", "DRIVER" for index 0, or "auto".
 *
 * "foreign:DRIVER:INDEX" is that processor without its driver, which need not exist. It has no memory or operators, and
 * takes its turns in a domain under the name "DRIVER:INDEX". It is for keel_queue_occupy().
 *
 * "auto" is the first accelerator whose driver has run on hardware, else the host. Every device takes the options
 * of keel_device_configure(), and:
 *  - `domain` (text; default KEEL_DOMAIN): schedules this process's work on the processor together with that of the
 *    user's other processes which name the same domain, until its last context there closes. That takes one thread;
 *    otherwise opening starts none.
 *  - `callers` (int, 1 to 1024; default 1): how many runs without a queue keel_op_reserve() prepares for at once.
 *  - `realtime` (int; default 0): its operators' runs without a queue bypass the scheduler. They start at once on the
 *    caller's thread, are never interrupted or traced, and displace nothing. It needs the host, with `threads` of 1.
 *
 * Other options belong to the driver. The host takes:
 *  - `threads` (int, 1 to 1024; 0 is the default): the most threads that work on one of this context's commands;
 *  - `isa` (text): the instruction set, one of the fact `isas`.
 *
 * @retval KEEL_NOT_FOUND         There is no such driver or index.
 * @retval KEEL_UNAVAILABLE       The driver is there and cannot be used.
 * @retval KEEL_INVALID_ARGUMENT  An option is wrong, or so is a KEEL_ setting in the environment.
 * @retval KEEL_INVALID_STATE     The process is in another domain, or another policy has been asked for.
 * @retval KEEL_PERMISSION_DENIED The domain's board or its folder is not this user's alone.
 * @retval KEEL_PROTOCOL_ERROR    The domain's board has another layout version.
 * @since 1.0
 */
KEEL_API keel_status keel_device_open(const char *name, const keel_attr *options, size_t option_count,
                                      keel_device **out_device) KEEL_NOEXCEPT;

/**
 * Changes a context. What is not given stays as it is.
 *  - `priority`, `floor`, `share` and `deadline_ns`, as for keel_queue_configure(): those of its runs without a queue,
 *    and the defaults of the queues that it creates from now on.
 *  - `memory_budget` (int; 0, the default, is none): the most bytes that its tensors, its operators' constants and its
 *    queues' workspace may take. A call that needs more gives KEEL_OUT_OF_MEMORY, and nothing else is affected.
 *  - `policy` (text; "priority", "share" or "deadline"; default KEEL_POLICY, or "priority"): how the processor is
 *    divided. It holds for all of its contexts, and for the whole domain, until those that asked for it close.
 *
 * @retval KEEL_INVALID_STATE  Another open context, or another member of the domain, has asked for another policy.
 * @since 1.0
 */
KEEL_API keel_status keel_device_configure(keel_device *device, const keel_attr *options,
                                           size_t option_count) KEEL_NOEXCEPT;

/**
 * Describes the device: `name`, `driver`, `policy` and `domain` (texts); `index`, `host_memory` (1 if the host can
 * address its tensors), `memory_bytes` and `peak_memory_bytes` (ints; what counts against the budget); the other
 * options of keel_device_configure(); and the driver's own facts. The host adds `threads` (int), `isa` and `isas`
 * (texts; best first).
 * @since 1.0
 */
KEEL_API keel_status keel_device_facts(keel_device *device, keel_facts **out_facts) KEEL_NOEXCEPT;

/**
 * Gives 1 if `device` can use the memory of `peer`, at once or after keel_device_enable_peer(); otherwise 0.
 * @since 1.0
 */
KEEL_API keel_status keel_device_can_access_peer(keel_device *device, keel_device *peer,
                                                 int32_t *out_can) KEEL_NOEXCEPT;

/**
 * Lets operators and copies on `device` take tensors of `peer`, to read or to write. It works one way, holds for all
 * contexts on the two processors, and lasts while `device`'s is in use. Enabling again is harmless.
 *
 * @retval KEEL_UNSUPPORTED  keel_device_can_access_peer() gives 0.
 * @since 1.0
 */
KEEL_API keel_status keel_device_enable_peer(keel_device *device, keel_device *peer) KEEL_NOEXCEPT;

/** Gives 0 for the call that this thread is in to go on. It may call Keel, except to close a device. */
typedef int32_t (*keel_interrupt_fn)(void *user);

/**
 * Lets Ctrl-C, or whatever else `function` knows of, end this context's calls that cannot be repeated after a timeout:
 * runs without a queue, submissions to a full queue, and making or waiting in a group. The thread that is in one calls
 * `function(user)` every quarter of a second, and any answer but 0 ends the call with KEEL_CANCELLED. A run's outputs
 * are then unspecified, and a collective fails its group. It is not asked while MPI starts, or in a `realtime` run.
 *
 * NULL, the default, is none. Calls that are under way may still use the one before. `release(user)` is called once
 * none does and another has been set, or the context has gone. It is not called if this call fails. Both may be NULL.
 * @since 1.0
 */
KEEL_API keel_status keel_device_set_interrupt(keel_device *device, keel_interrupt_fn function, keel_release_fn release,
                                               void *user) KEEL_NOEXCEPT;

/**
 * Waits for all that was submitted to this context's queues before the call.
 *
 * @retval KEEL_TIMEOUT  Work remains. Any other failure is that of a failed queue. One that has been released reports
 *                       here once, unless a call on it already did.
 * @since 1.0
 */
KEEL_API keel_status keel_device_synchronize(keel_device *device, int64_t timeout_ns) KEEL_NOEXCEPT;

/**
 * Cancels this context's commands and waits until they and their callbacks have ended.
 *
 * From then on new work gives KEEL_CLOSED. Handles stay valid until released, and so does tensors' memory. Closing the
 * last context on a processor joins its threads, so call this before unloading Keel. Closing again is harmless, and a
 * context that nothing refers to any more closes by itself.
 *
 * @retval KEEL_TIMEOUT        Something is still running. The context takes no new work; call again.
 * @retval KEEL_INVALID_STATE  Called from a callback.
 * @since 1.0
 */
KEEL_API keel_status keel_device_close(keel_device *device, int64_t timeout_ns) KEEL_NOEXCEPT;

/** Adds a reference. @since 1.0 */
KEEL_API keel_status keel_device_retain(keel_device *device) KEEL_NOEXCEPT;

/** Drops a reference. Tensors, queues, events and operators hold their own. @since 1.0 */
KEEL_API keel_status keel_device_release(keel_device *device) KEEL_NOEXCEPT;

KEEL_END_DECLS

#endif
