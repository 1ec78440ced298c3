/* Frozen by abi/check --record, without its comments. Do not edit. */
#ifndef KEEL_EVENT_H
#define KEEL_EVENT_H
#include <keel/base.h>
KEEL_BEGIN_DECLS
#define KEEL_MAX_EVENTS 65536
KEEL_API keel_status keel_event_wait(keel_event *event, int64_t timeout_ns) KEEL_NOEXCEPT;
KEEL_API keel_status keel_event_wait_some(keel_event *const *events, size_t event_count, int64_t timeout_ns,
                                          size_t *out_indices, size_t *out_count) KEEL_NOEXCEPT;
KEEL_API keel_status keel_event_cancel(keel_event *event) KEEL_NOEXCEPT;
KEEL_API keel_status keel_event_facts(keel_event *event, keel_facts **out_facts) KEEL_NOEXCEPT;
KEEL_API keel_status keel_event_retain(keel_event *event) KEEL_NOEXCEPT;
KEEL_API keel_status keel_event_release(keel_event *event) KEEL_NOEXCEPT;
KEEL_API keel_status keel_watch_create(keel_watch **out_watch) KEEL_NOEXCEPT;
KEEL_API keel_status keel_watch_descriptor(keel_watch *watch, int32_t *out_descriptor) KEEL_NOEXCEPT;
KEEL_API keel_status keel_watch_add(keel_watch *watch, keel_event *event, uint64_t key) KEEL_NOEXCEPT;
KEEL_API keel_status keel_watch_take(keel_watch *watch, uint64_t *out_keys, size_t capacity,
                                     size_t *out_count) KEEL_NOEXCEPT;
KEEL_API keel_status keel_watch_retain(keel_watch *watch) KEEL_NOEXCEPT;
KEEL_API keel_status keel_watch_release(keel_watch *watch) KEEL_NOEXCEPT;
KEEL_END_DECLS
#endif
