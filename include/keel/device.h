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
 *  - `devices` (int): its devices are "NAME:0" and up;
 *  - `libraries`: an entry per vendor library that it asked for, holding `path` (text; empty if not loaded),
 *    `searched` (text), `reason` (text; if not loaded) and `symbols`. That has an entry per symbol, holding
 *    `found_as` (text; empty if missing), `calls` and `nanoseconds` (ints).
 * @since 1.0
 */
KEEL_API keel_status keel_driver_list(keel_facts **out_facts) KEEL_NOEXCEPT;

/**
 * Opens a context on the processor `name`: "host", "DRIVER:INDEX", "DRIVER" for index 0, or "auto".
 *
 * "auto" is the first accelerator whose driver has run on hardware, else the host. Opening starts no thread.
 * Options belong to the driver. The host takes:
 *  - `threads` (int, 1 to 1024; 0 is the default): the most threads that work on one of this context's commands;
 *  - `isa` (text): the instruction set, one of the fact `isas`.
 *
 * @retval KEEL_NOT_FOUND         There is no such driver or index.
 * @retval KEEL_UNAVAILABLE       The driver is there and cannot be used.
 * @retval KEEL_INVALID_ARGUMENT  An option is wrong, or so is a KEEL_ setting in the environment.
 * @since 1.0
 */
KEEL_API keel_status keel_device_open(const char *name, const keel_attr *options, size_t option_count,
                                      keel_device **out_device) KEEL_NOEXCEPT;

/**
 * Describes the device: `name` and `driver` (texts), `index` and `host_memory` (ints; 1 if the host can address its
 * tensors), then the driver's own facts. The host adds `threads` (int), `isa` and `isas` (texts; best first).
 * @since 1.0
 */
KEEL_API keel_status keel_device_facts(keel_device *device, keel_facts **out_facts) KEEL_NOEXCEPT;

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
