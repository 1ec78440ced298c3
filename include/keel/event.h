/** @file Events. An event marks the end of one command, and keeps its result. */
#ifndef KEEL_EVENT_H
#define KEEL_EVENT_H

#include <keel/base.h>

KEEL_BEGIN_DECLS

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
 * Asks for the command to end with KEEL_CANCELLED, and does not wait. It still ends in its queue's order.
 *
 * Later commands of its queue run as usual. A command that has ended, or is too close to its end, keeps its result.
 * @since 1.0
 */
KEEL_API keel_status keel_event_cancel(keel_event *event) KEEL_NOEXCEPT;

/** Adds a reference. @since 1.0 */
KEEL_API keel_status keel_event_retain(keel_event *event) KEEL_NOEXCEPT;

/** Drops a reference. The command goes on. @since 1.0 */
KEEL_API keel_status keel_event_release(keel_event *event) KEEL_NOEXCEPT;

KEEL_END_DECLS

#endif
