/**
 * @file Domains: processes of one user that are scheduled together. See keel_device_open() for joining one.
 *
 * These calls work from inside a domain or outside it. A NULL or empty `domain` is KEEL_DOMAIN, or else "default".
 */
#ifndef KEEL_DOMAIN_H
#define KEEL_DOMAIN_H

#include <keel/attr.h>

KEEL_BEGIN_DECLS

/**
 * Describes a domain, which may be empty. It asks each member afresh, and waits up to 0.2 s for one that is stopped.
 *
 * The facts are `name`, `path` (of its board), `policy` and `members`. That has an entry for each process and
 * processor, holding:
 *  - `pid`, `command`, `device`, and the process's `priority`, `share`, `deadline_ns`, `floor` and `suspended`;
 *  - `responding`: if that is 0, the rest is from its last report;
 *  - `time_ns` (of the report, on CLOCK_MONOTONIC) and `device_ns` (how long it has had the device in all);
 *  - `queue_count`, and `queues`, with an entry for each of the first 128: `id`, `name`, `state`, `pending`,
 *    `completed`, `interruptions`, `device_ns` and `waiting_ns`, as keel_queue_facts() has them, and `priority`,
 *    `share`, `deadline_ns` and `floor`, with the process's applied.
 *
 * @retval KEEL_PERMISSION_DENIED  The board or its folder is not this user's alone.
 * @retval KEEL_PROTOCOL_ERROR     The board has another layout version.
 * @since 1.0
 */
KEEL_API keel_status keel_domain_facts(const char *domain, keel_facts **out_facts) KEEL_NOEXCEPT;

/**
 * Changes a queue of the process `pid` or, if `queue_id` is 0, the whole process, and waits until it has done so.
 *
 * The options are those of keel_queue_configure(), and `suspended` (int, 0 or 1). A queue's `priority` is here the sum
 * of its own and its process's.
 *
 * @retval KEEL_NOT_FOUND  The domain has no such process, or the process no such queue.
 * @retval KEEL_TIMEOUT    The process has not answered, as a stopped one cannot. The request is withdrawn.
 * @since 1.0
 */
KEEL_API keel_status keel_domain_steer(const char *domain, int64_t pid, int64_t queue_id, const keel_attr *options,
                                       size_t option_count, int64_t timeout_ns) KEEL_NOEXCEPT;

KEEL_END_DECLS

#endif
