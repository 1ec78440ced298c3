/** @file Events. An event marks the end of one command or of a link's request, and keeps its result. */
#ifndef KEEL_EVENT_H
#define KEEL_EVENT_H

#include <keel/base.h>

KEEL_BEGIN_DECLS

/** The most events in one keel_event_wait_some() or keel_watch_take(). */
#define KEEL_MAX_EVENTS 65536

/**
 * Waits for the command to end and gives its result; a timeout of 0 polls. The caller may do some of the work.
 *
 * When the command has ended, it has let go of its tensors.
 *
 * @retval KEEL_TIMEOUT        It has not ended. No command has this result.
 * @retval KEEL_INVALID_STATE  Called from a callback that the command is queued behind.
 * @since 1.0
 */
KEEL_API keel_status keel_event_wait(keel_event *event, int64_t timeout_ns) KEEL_NOEXCEPT;

/**
 * Waits until at least one of `events`, of any kinds, has ended; a timeout of 0 polls. NULL entries are skipped.
 *
 * `out_indices` has room for `event_count`, and gets the indices of all that have ended, in rising order. Their own
 * results do not matter here: keel_event_wait() gives those. If every entry is NULL, `*out_count` is 0 at once.
 *
 * @retval KEEL_TIMEOUT  None has ended.
 * @since 1.0
 */
KEEL_API keel_status keel_event_wait_some(keel_event *const *events, size_t event_count, int64_t timeout_ns,
                                          size_t *out_indices, size_t *out_count) KEEL_NOEXCEPT;

/**
 * Asks for the command to end with KEEL_CANCELLED, and does not wait. It still ends in its queue's order.
 *
 * Later commands of its queue run as usual. A command that has ended, or is too close to its end, keeps its result.
 * @since 1.0
 */
KEEL_API keel_status keel_event_cancel(keel_event *event) KEEL_NOEXCEPT;

/**
 * Describes the event in ints, without waiting: `ended` (0 or 1). Once a command has ended, well or badly, it adds:
 *  - `start_time_ns`: when Keel first gave it to the device, which may still have been busy with the one before. It is
 *    absent if the command was skipped, or cancelled before that;
 *  - `end_time_ns`: when Keel saw it end. Both are on CLOCK_MONOTONIC;
 *  - `device_ns`: how long it had the device, which leaves out interruptions. It is 0 for a skipped command, and for a
 *    callback that does not occupy the device.
 *
 * A link's request and an imported event have no times.
 * @since 1.0
 */
KEEL_API keel_status keel_event_facts(keel_event *event, keel_facts **out_facts) KEEL_NOEXCEPT;

/** Adds a reference. @since 1.0 */
KEEL_API keel_status keel_event_retain(keel_event *event) KEEL_NOEXCEPT;

/** Drops a reference. The command goes on. @since 1.0 */
KEEL_API keel_status keel_event_release(keel_event *event) KEEL_NOEXCEPT;

/** Creates a watch with no events. @since 1.0 */
KEEL_API keel_status keel_watch_create(keel_watch **out_watch) KEEL_NOEXCEPT;

/**
 * Gives a descriptor that is readable while keel_watch_take() has something to give. It lasts as long as `watch`. Do
 * not read, write or close it.
 * @since 1.0
 */
KEEL_API keel_status keel_watch_descriptor(keel_watch *watch, int32_t *out_descriptor) KEEL_NOEXCEPT;

/**
 * Holds `event`, which may have ended already, until keel_watch_take() has given `key` for it. Releasing your own
 * reference then cancels nothing: use keel_event_cancel(), and the key comes as usual.
 * @since 1.0
 */
KEEL_API keel_status keel_watch_add(keel_watch *watch, keel_event *event, uint64_t key) KEEL_NOEXCEPT;

/**
 * Gives the keys of up to `capacity` events that have ended, earliest first, and forgets those. It does not wait, so
 * `*out_count` may be 0.
 * @since 1.0
 */
KEEL_API keel_status keel_watch_take(keel_watch *watch, uint64_t *out_keys, size_t capacity,
                                     size_t *out_count) KEEL_NOEXCEPT;

/** Adds a reference. @since 1.0 */
KEEL_API keel_status keel_watch_retain(keel_watch *watch) KEEL_NOEXCEPT;

/** Drops a reference. The last lets go of the events. @since 1.0 */
KEEL_API keel_status keel_watch_release(keel_watch *watch) KEEL_NOEXCEPT;

KEEL_END_DECLS

#endif
