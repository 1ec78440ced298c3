/**
 * @file Queues. A queue runs its commands in order, and owns the workspace that they need.
 *
 * A command that fails gives its status to the commands behind it, to keel_queue_synchronize() and to every new
 * submission, until keel_queue_reset(). Off the host, the command behind it may already have run, so that one's outputs
 * are unspecified too. Every `out_event` may be NULL.
 */
#ifndef KEEL_QUEUE_H
#define KEEL_QUEUE_H

#include <keel/attr.h>

KEEL_BEGIN_DECLS

/**
 * Runs in a queue's order, on one of Keel's threads, and holds back that queue alone.
 *
 * It is called exactly once. `status` is KEEL_OK, or says why the command was skipped, so that `user` can be freed
 * either way. It may call Keel, except to wait for its own queue.
 *
 * Returning a failure fails the command, with KEEL_DEVICE_ERROR in place of KEEL_TIMEOUT, which no command may have.
 * If keel_last_error() then explains that same status, its text goes along. See keel_set_last_error().
 */
typedef keel_status (*keel_callback_fn)(void *user, keel_status status);

/**
 * Makes `message` this thread's keel_last_error(), and returns `status`. With KEEL_OK it changes nothing. A callback
 * explains its own failure with `return keel_set_last_error(KEEL_IO_ERROR, "the disk is full");`.
 *
 * `message` is UTF-8, and is cut short if it is long. NULL or an empty one stands for the name of the status.
 * @since 1.0
 */
KEEL_API keel_status keel_set_last_error(keel_status status, const char *message) KEEL_NOEXCEPT;

/**
 * Creates a queue. It takes the options of keel_queue_configure(), and:
 *  - `name` (text, at most 63 bytes): what `keel top` shows;
 *  - `depth` (int, 1 to 1048576, default 4096): the most unfinished commands;
 *  - `submit_timeout_ns` (int, default KEEL_FOREVER): how long a submission to a full queue waits before it gives
 *    KEEL_WOULD_BLOCK.
 * @since 1.0
 */
KEEL_API keel_status keel_queue_create(keel_device *device, const keel_attr *options, size_t option_count,
                                       keel_queue **out_queue) KEEL_NOEXCEPT;

/**
 * Like keel_queue_create(), but the queue's work goes into `stream`: the vendor's own handle, of a stream that another
 * library uses on this device. NULL is the vendor's default stream. It must last until the queue has been released and
 * its commands have ended.
 *
 * A command runs after all that was in the stream when it was submitted. Keel holds commands back, so call
 * keel_queue_flush() before the other library adds work that depends on them.
 *
 * @retval KEEL_UNSUPPORTED  The device has no such streams.
 * @since 1.0
 */
KEEL_API keel_status keel_queue_adopt(keel_device *device, void *stream, const keel_attr *options, size_t option_count,
                                      keel_queue **out_queue) KEEL_NOEXCEPT;

/**
 * Changes what the queue asks of the scheduler, at once, even for a command that is running. The rest stays as it is.
 * Each option counts under the policy that is named with it; see keel_device_configure().
 *  - `priority` (int, -1000 to 1000, default 0; "priority"): higher work interrupts lower, and equals take turns;
 *  - `floor` (real, 0 or 0.001 to 0.5, default 0; "priority"): the part of the device's time that it gets regardless;
 *  - `share` (real, 0.01 to 10000, default 1; "share"): its weight among the queues that have work;
 *  - `deadline_ns` (int, 0 to 10^15, default 0 for none; "deadline"): each command is due so long after its submission.
 * @since 1.0
 */
KEEL_API keel_status keel_queue_configure(keel_queue *queue, const keel_attr *options,
                                          size_t option_count) KEEL_NOEXCEPT;

/**
 * Describes the queue:
 *  - `id` (unique in the process), `name`, `device` (text: its processor's name), and the options of
 *    keel_queue_configure();
 *  - `effective_priority`: with its process's added, or one that it has inherited;
 *  - `state` (text): "idle", "running", "waiting" (for the device), "blocked" (on an event or a peer), "callback",
 *    "suspended" or "failed"; and `suspended` and `failed` as ints;
 *  - `submitted`, `completed` and `late` (commands so far; the last ended after their deadline);
 *  - `interruptions`: the times that a command was stopped part-way, by a suspension or for other work;
 *  - `device_ns` and `waiting_ns`: how long it has had the device, and has had work ready without it;
 *  - `preempted_ns`: how long its commands have stood interrupted;
 *  - `workspace_bytes`.
 * @since 1.0
 */
KEEL_API keel_status keel_queue_facts(keel_queue *queue, keel_facts **out_facts) KEEL_NOEXCEPT;

/** Submits a command that does nothing, for its event. `out_event` is required. @since 1.0 */
KEEL_API keel_status keel_queue_record(keel_queue *queue, keel_event **out_event) KEEL_NOEXCEPT;

/**
 * Holds later commands back until `event`, of any queue or device, has ended. The device serves other queues meanwhile.
 * What it waits for inherits its urgency. If the event fails or is cancelled, this queue fails with the same status.
 * @since 1.0
 */
KEEL_API keel_status keel_queue_wait_event(keel_queue *queue, keel_event *event) KEEL_NOEXCEPT;

/** Submits a call of `callback`, which is not called if this call fails. `user` may be NULL. @since 1.0 */
KEEL_API keel_status keel_queue_callback(keel_queue *queue, keel_callback_fn callback, void *user,
                                         keel_event **out_event) KEEL_NOEXCEPT;

/**
 * For a long callback to ask now and then: gives 1 if the queue is suspended, its current command has been cancelled,
 * or more urgent work is running or waiting, here or elsewhere in the domain. Otherwise 0.
 * @since 1.0
 */
KEEL_API keel_status keel_queue_should_yield(keel_queue *queue, int32_t *out_should) KEEL_NOEXCEPT;

/**
 * Waits for as long as keel_queue_should_yield() gives 1. A callback that waits here counts as stopped.
 *
 * @retval KEEL_CANCELLED  The current command has been cancelled. A callback that returns this ends as cancelled, and
 *                         does not fail its queue.
 * @retval KEEL_TIMEOUT    It should still yield. A `floor` does not apply here, so bound starvation with the timeout.
 * @since 1.0
 */
KEEL_API keel_status keel_queue_yield(keel_queue *queue, int64_t timeout_ns) KEEL_NOEXCEPT;

/**
 * As keel_queue_callback(), for work that reaches the device by other means, such as a vendor's runtime.
 *
 * The callback is scheduled like an operator: it is called when the queue gets the device, has the device until it
 * returns, and is charged for that time. So it must not wait for other work on the device, nor in keel_queue_yield().
 * It should return once keel_queue_turn() gives KEEL_TURN_NONE, and submit another for what is left.
 * @since 1.0
 */
KEEL_API keel_status keel_queue_occupy(keel_queue *queue, keel_callback_fn callback, void *user,
                                       keel_event **out_event) KEEL_NOEXCEPT;

/** The device is not the queue's, or it is wanted back. */
#define KEEL_TURN_NONE 0
/** It is the queue's, but another queue exists that could take it at any moment: give it little work at a time. */
#define KEEL_TURN_CONTESTED 1
/** It is the queue's, and no queue is known that could take it. */
#define KEEL_TURN_FREE 2

/**
 * Gives a KEEL_TURN_ value for the queue's first command, which is KEEL_TURN_NONE unless that came from
 * keel_queue_occupy(). Any thread may ask. The turn can begin a moment before the callback is called.
 * @since 1.0
 */
KEEL_API keel_status keel_queue_turn(keel_queue *queue, int32_t *out_turn) KEEL_NOEXCEPT;

/**
 * Waits for all that was submitted before the call. The caller may do some of the work.
 *
 * @retval KEEL_TIMEOUT        Work remains. Any other failure but the next is that of the queue.
 * @retval KEEL_INVALID_STATE  Called from one of the queue's own callbacks.
 * @since 1.0
 */
KEEL_API keel_status keel_queue_synchronize(keel_queue *queue, int64_t timeout_ns) KEEL_NOEXCEPT;

/**
 * Like keel_queue_synchronize(), but waits only until the device has been given that work, which may still be running.
 * What is then added to an adopted stream runs after it.
 * @since 1.0
 */
KEEL_API keel_status keel_queue_flush(keel_queue *queue, int64_t timeout_ns) KEEL_NOEXCEPT;

/**
 * Stops the queue, and waits until none of its work is running. It still accepts commands.
 *
 * The host stops in the middle of an operator; other devices finish what they were already given. The work later goes
 * on from the same place and gives the same bits. Calls do not nest.
 *
 * @retval KEEL_TIMEOUT  The queue is suspended, and its work has not stopped yet.
 * @since 1.0
 */
KEEL_API keel_status keel_queue_suspend(keel_queue *queue, int64_t timeout_ns) KEEL_NOEXCEPT;

/** Lets a suspended queue go on. @since 1.0 */
KEEL_API keel_status keel_queue_resume(keel_queue *queue) KEEL_NOEXCEPT;

/** Does keel_event_cancel() for every unfinished command, also while suspended. The queue stays usable. @since 1.0 */
KEEL_API keel_status keel_queue_cancel(keel_queue *queue) KEEL_NOEXCEPT;

/** Clears the queue's failure. The commands that were behind the failed one stay failed. @since 1.0 */
KEEL_API keel_status keel_queue_reset(keel_queue *queue) KEEL_NOEXCEPT;

/** Adds a reference. @since 1.0 */
KEEL_API keel_status keel_queue_retain(keel_queue *queue) KEEL_NOEXCEPT;

/** Drops a reference. Submitted commands still run: the last release resumes a suspended queue. @since 1.0 */
KEEL_API keel_status keel_queue_release(keel_queue *queue) KEEL_NOEXCEPT;

KEEL_END_DECLS

#endif
