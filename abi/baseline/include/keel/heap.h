/* Frozen by abi/check --record, without its comments. Do not edit. */
#ifndef KEEL_HEAP_H
#define KEEL_HEAP_H
#include <keel/tensor.h>
KEEL_BEGIN_DECLS
typedef int32_t keel_atomic_operation;
#define KEEL_ATOMIC_FETCH 0
#define KEEL_ATOMIC_SET 1
#define KEEL_ATOMIC_COMPARE_SWAP 2
#define KEEL_ATOMIC_ADD 3
#define KEEL_ATOMIC_AND 4
#define KEEL_ATOMIC_OR 5
#define KEEL_ATOMIC_XOR 6
typedef int32_t keel_comparison;
#define KEEL_COMPARE_EQ 0
#define KEEL_COMPARE_NE 1
#define KEEL_COMPARE_LT 2
#define KEEL_COMPARE_LE 3
#define KEEL_COMPARE_GT 4
#define KEEL_COMPARE_GE 5
KEEL_API keel_status keel_heap_allocate(keel_group *group, keel_dtype dtype, const int64_t *shape, size_t rank,
                                        const keel_attr *options, size_t option_count,
                                        keel_tensor **out_tensor) KEEL_NOEXCEPT;
KEEL_API keel_status keel_heap_free(keel_group *group, keel_tensor *tensor) KEEL_NOEXCEPT;
KEEL_API keel_status keel_heap_map(keel_group *group, int32_t peer, keel_tensor *tensor,
                                   keel_tensor **out_tensor) KEEL_NOEXCEPT;
KEEL_API keel_status keel_heap_put(keel_group *group, int32_t peer, keel_tensor *target, keel_tensor *source,
                                   keel_queue *queue, keel_event **out_event) KEEL_NOEXCEPT;
KEEL_API keel_status keel_heap_get(keel_group *group, int32_t peer, keel_tensor *target, keel_tensor *source,
                                   keel_queue *queue, keel_event **out_event) KEEL_NOEXCEPT;
KEEL_API keel_status keel_heap_put_signal(keel_group *group, int32_t peer, keel_tensor *target, keel_tensor *source,
                                          keel_tensor *signals, int64_t index, keel_atomic_operation operation,
                                          int64_t value, keel_queue *queue, keel_event **out_event) KEEL_NOEXCEPT;
KEEL_API keel_status keel_heap_wait_until(keel_group *group, keel_tensor *signals, int64_t index,
                                          keel_comparison comparison, int64_t value, int64_t timeout_ns,
                                          int64_t *out_seen, keel_queue *queue, keel_event **out_event) KEEL_NOEXCEPT;
KEEL_API keel_status keel_heap_atomic(keel_group *group, int32_t peer, keel_tensor *target, int64_t index,
                                      keel_atomic_operation operation, int64_t value, int64_t expected,
                                      int64_t *out_previous) KEEL_NOEXCEPT;
KEEL_API keel_status keel_heap_atomic_each(keel_group *group, int32_t peer, keel_tensor *target,
                                           keel_atomic_operation operation, keel_tensor *values, keel_tensor *expected,
                                           keel_tensor *previous, keel_queue *queue,
                                           keel_event **out_event) KEEL_NOEXCEPT;
KEEL_API keel_status keel_heap_fence(keel_group *group) KEEL_NOEXCEPT;
KEEL_API keel_status keel_heap_quiet(keel_group *group, keel_queue *queue, int64_t timeout_ns) KEEL_NOEXCEPT;
KEEL_END_DECLS
#endif
