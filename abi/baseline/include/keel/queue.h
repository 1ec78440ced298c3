/* Frozen by abi/check --record, without its comments. Do not edit. */
#ifndef KEEL_QUEUE_H
#define KEEL_QUEUE_H
#include <keel/attr.h>
KEEL_BEGIN_DECLS
typedef keel_status (*keel_callback_fn)(void *user, keel_status status);
KEEL_API keel_status keel_set_last_error(keel_status status, const char *message) KEEL_NOEXCEPT;
KEEL_API keel_status keel_queue_create(keel_device *device, const keel_attr *options, size_t option_count,
                                       keel_queue **out_queue) KEEL_NOEXCEPT;
KEEL_API keel_status keel_queue_adopt(keel_device *device, void *stream, const keel_attr *options, size_t option_count,
                                      keel_queue **out_queue) KEEL_NOEXCEPT;
KEEL_API keel_status keel_queue_configure(keel_queue *queue, const keel_attr *options,
                                          size_t option_count) KEEL_NOEXCEPT;
KEEL_API keel_status keel_queue_facts(keel_queue *queue, keel_facts **out_facts) KEEL_NOEXCEPT;
KEEL_API keel_status keel_queue_record(keel_queue *queue, keel_event **out_event) KEEL_NOEXCEPT;
KEEL_API keel_status keel_queue_wait_event(keel_queue *queue, keel_event *event) KEEL_NOEXCEPT;
KEEL_API keel_status keel_queue_callback(keel_queue *queue, keel_callback_fn callback, void *user,
                                         keel_event **out_event) KEEL_NOEXCEPT;
KEEL_API keel_status keel_queue_should_yield(keel_queue *queue, int32_t *out_should) KEEL_NOEXCEPT;
KEEL_API keel_status keel_queue_yield(keel_queue *queue, int64_t timeout_ns) KEEL_NOEXCEPT;
KEEL_API keel_status keel_queue_occupy(keel_queue *queue, keel_callback_fn callback, void *user,
                                       keel_event **out_event) KEEL_NOEXCEPT;
#define KEEL_TURN_NONE 0
#define KEEL_TURN_CONTESTED 1
#define KEEL_TURN_FREE 2
KEEL_API keel_status keel_queue_turn(keel_queue *queue, int32_t *out_turn) KEEL_NOEXCEPT;
KEEL_API keel_status keel_queue_synchronize(keel_queue *queue, int64_t timeout_ns) KEEL_NOEXCEPT;
KEEL_API keel_status keel_queue_flush(keel_queue *queue, int64_t timeout_ns) KEEL_NOEXCEPT;
KEEL_API keel_status keel_queue_suspend(keel_queue *queue, int64_t timeout_ns) KEEL_NOEXCEPT;
KEEL_API keel_status keel_queue_resume(keel_queue *queue) KEEL_NOEXCEPT;
KEEL_API keel_status keel_queue_cancel(keel_queue *queue) KEEL_NOEXCEPT;
KEEL_API keel_status keel_queue_reset(keel_queue *queue) KEEL_NOEXCEPT;
KEEL_API keel_status keel_queue_retain(keel_queue *queue) KEEL_NOEXCEPT;
KEEL_API keel_status keel_queue_release(keel_queue *queue) KEEL_NOEXCEPT;
KEEL_END_DECLS
#endif
