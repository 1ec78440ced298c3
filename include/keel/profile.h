/**
 * @file Statistics, which are always kept, and traces, which are recorded on request.
 *
 * Both are of the whole process. Times are nanoseconds on CLOCK_MONOTONIC, which all of a machine's processes share.
 */
#ifndef KEEL_PROFILE_H
#define KEEL_PROFILE_H

#include <keel/attr.h>

KEEL_BEGIN_DECLS

/**
 * Gives the statistics since the process began, or since keel_statistics_reset().
 *
 * A timing has `count`, `failures`, `total_ns`, `min_ns`, `max_ns`, and `p50_ns`, `p90_ns` and `p99_ns`, which are
 * within 7% of the truth. Only what has happened is listed:
 *  - `operators`: by name, a timing for `prepare` (creating or compiling), `plan` (the first run on some layouts) and
 *    `execute` (time on the device). A compiled graph is "graph", and its steps count under their own names too;
 *  - `links`: a timing, from the call to its event's end, for `connect`, `accept`, `send`, `receive`, `probe`, `close`.
 *    After the first thousand, calls for 16 KiB or less are all counted, and one in 17 is timed, unless a trace
 *    wants them all;
 *  - `vendors`: by library, a timing for each symbol;
 *  - `queues`: by id, for each that still exists, `name`, `device`, `device_ns`, `waiting_ns` and `preempted_ns`;
 *  - `devices`: by name, `memory_bytes` and `peak_memory_bytes`, over all contexts.
 * @since 1.0
 */
KEEL_API keel_status keel_statistics(keel_facts **out_facts) KEEL_NOEXCEPT;

/** Starts the statistics afresh. Peak memory becomes what is now in use. @since 1.0 */
KEEL_API keel_status keel_statistics_reset(void) KEEL_NOEXCEPT;

/**
 * Creates a trace, which is not recording yet. Options:
 *  - `capacity` (int, 65536 to 2^40, default 2^28): the most bytes that it records. What does not fit is counted;
 *  - `record` (text, default all): some of "commands nodes messages memory marks", separated by spaces or commas;
 *  - `folder` (text): records into a new file there, and not in memory. The file survives a crash, and stays after the
 *    trace is released, for keel_trace_load().
 *
 * @retval KEEL_IO_ERROR  The file cannot be made.
 * @since 1.0
 */
KEEL_API keel_status keel_trace_create(const keel_attr *options, size_t option_count,
                                       keel_trace **out_trace) KEEL_NOEXCEPT;

/**
 * Reads all that processes have recorded into `folder`, even those that crashed or are still at it, as one trace. That
 * can be described and written, and not started.
 *
 * @retval KEEL_IO_ERROR  The folder cannot be read, or a recording in it is damaged or of another version.
 * @since 1.0
 */
KEEL_API keel_status keel_trace_load(const char *folder, keel_trace **out_trace) KEEL_NOEXCEPT;

/**
 * Takes all of the trace's memory or disk now, and readies the open devices' profilers. It is never required. It keeps
 * those costs out of the recording.
 *
 * @retval KEEL_IO_ERROR  The disk is full. The trace can still be used.
 * @since 1.0
 */
KEEL_API keel_status keel_trace_warm_up(keel_trace *trace) KEEL_NOEXCEPT;

/**
 * Starts recording, or goes on after a stop. Other threads may be working. Starting again is harmless.
 *
 * @retval KEEL_LIMIT_EXCEEDED  Four traces are recording already.
 * @since 1.0
 */
KEEL_API keel_status keel_trace_start(keel_trace *trace) KEEL_NOEXCEPT;

/** Stops recording, as the last release also does. Stopping again is harmless. @since 1.0 */
KEEL_API keel_status keel_trace_stop(keel_trace *trace) KEEL_NOEXCEPT;

/**
 * Describes what has been recorded so far: `recording`, `processes`, `events`, `dropped` (events that did not fit) and
 * `bytes` (ints); `trouble` (text: why any were dropped, or empty); and `operators`. That has an entry for each device,
 * which has one for each operator or fused step, holding `count` and `total_ns` (ints), and `flops` and `bytes` (reals:
 * the arithmetic and the memory traffic that the work needs at least; 0 if unknown).
 * @since 1.0
 */
KEEL_API keel_status keel_trace_facts(keel_trace *trace, keel_facts **out_facts) KEEL_NOEXCEPT;

/**
 * Writes what has been recorded so far in the Trace Event JSON format, which Perfetto opens.
 *
 * @retval KEEL_IO_ERROR  `path` is as it was, and so is the trace.
 * @since 1.0
 */
KEEL_API keel_status keel_trace_write(keel_trace *trace, const char *path) KEEL_NOEXCEPT;

/** Adds a reference. @since 1.0 */
KEEL_API keel_status keel_trace_retain(keel_trace *trace) KEEL_NOEXCEPT;

/** Drops a reference. @since 1.0 */
KEEL_API keel_status keel_trace_release(keel_trace *trace) KEEL_NOEXCEPT;

/**
 * Marks this instant on this thread, in every trace that is recording and for the profilers of open devices. With none
 * of those it costs almost nothing. `text` is UTF-8, and is cut short at 1024 bytes.
 * @since 1.0
 */
KEEL_API keel_status keel_mark(const char *text) KEEL_NOEXCEPT;

/** Like keel_mark(), and begins a range, which nests in this thread's others. @since 1.0 */
KEEL_API keel_status keel_range_begin(const char *text) KEEL_NOEXCEPT;

/** Ends this thread's innermost range. An end whose beginning was not recorded is left out. @since 1.0 */
KEEL_API keel_status keel_range_end(void) KEEL_NOEXCEPT;

/**
 * Like keel_mark(), at the instant when the commands submitted so far have ended.
 *
 * While anything would receive the mark, it is a command. If the queue refuses that, the mark counts as dropped.
 * @since 1.0
 */
KEEL_API keel_status keel_queue_mark(keel_queue *queue, const char *text) KEEL_NOEXCEPT;

/** Like keel_queue_mark(), and begins a range, which nests in this queue's others. @since 1.0 */
KEEL_API keel_status keel_queue_range_begin(keel_queue *queue, const char *text) KEEL_NOEXCEPT;

/** Ends the queue's innermost range, once the commands submitted so far have ended. @since 1.0 */
KEEL_API keel_status keel_queue_range_end(keel_queue *queue) KEEL_NOEXCEPT;

/**
 * Says what this device's profiler can do, in ints that are 0 or 1: `device_times` (commands are timed by the device,
 * and not by when Keel saw them end), `node_times` (so are the steps of a graph), `vendor_marks` (a vendor's profiler
 * gets the marks) and `vendor_profiler` (traces start and stop one). The driver may add facts of its own.
 * @since 1.0
 */
KEEL_API keel_status keel_device_profiler_features(keel_device *device, keel_facts **out_facts) KEEL_NOEXCEPT;

KEEL_END_DECLS

#endif
