/**
 * @file The symmetric heap: tensors of which each rank of a group has its own, and can reach every other's unaided.
 *
 * A symmetric tensor is one from keel_heap_allocate(), a view of one, or a tensor that wraps such memory. Together with
 * `peer`, a rank of the group that may be this one, it names the same elements of that rank's. All tensors are on the
 * host. An `index` counts a tensor's elements from 0, with the last axis fastest.
 *
 * With a NULL `queue` a call is complete when it returns. With a queue it is a command, as keel_op_run() describes.
 * Only allocating and freeing are collective: any number of threads and queues may make the other calls at once, also
 * during a collective. Once the group has failed, calls give its failure, and the tensors stay valid.
 */
#ifndef KEEL_HEAP_H
#define KEEL_HEAP_H

#include <keel/tensor.h>

KEEL_BEGIN_DECLS

/** What an atomic operation leaves in its element. Integers wrap around. */
typedef int32_t keel_atomic_operation;
#define KEEL_ATOMIC_FETCH 0        /**< What was there. */
#define KEEL_ATOMIC_SET 1          /**< The value. With the previous one, this is a swap. */
#define KEEL_ATOMIC_COMPARE_SWAP 2 /**< The value, if the element has the bits of the expected one. */
#define KEEL_ATOMIC_ADD 3
#define KEEL_ATOMIC_AND 4
#define KEEL_ATOMIC_OR 5
#define KEEL_ATOMIC_XOR 6

/** How an element, on the left, compares with a value. */
typedef int32_t keel_comparison;
#define KEEL_COMPARE_EQ 0
#define KEEL_COMPARE_NE 1
#define KEEL_COMPARE_LT 2
#define KEEL_COMPARE_LE 3
#define KEEL_COMPARE_GT 4
#define KEEL_COMPARE_GE 5

/**
 * Allocates a dense, page-aligned tensor of zeros on every rank. Collective. It has no options yet.
 *
 * It takes all of its memory at once, within the budget of the group's context. It does not keep the group alive.
 *
 * @retval KEEL_INVALID_ARGUMENT  Ranks disagree on the type or shape, which fails the group.
 * @retval KEEL_OUT_OF_MEMORY     Some rank has too little. All ranks get this, and the group can still be used.
 * @retval KEEL_UNSUPPORTED       The group spans machines, or its device is not the host.
 * @since 1.0
 */
KEEL_API keel_status keel_heap_allocate(keel_group *group, keel_dtype dtype, const int64_t *shape, size_t rank,
                                        const keel_attr *options, size_t option_count,
                                        keel_tensor **out_tensor) KEEL_NOEXCEPT;

/**
 * Waits for every rank, and takes the allocation that `tensor` lies in out of the heap. Collective.
 *
 * Its tensors are then ordinary ones, which you still release, and the memory goes with the last. Without this call it
 * goes with the group, or at the next allocation after every rank has released them.
 * @since 1.0
 */
KEEL_API keel_status keel_heap_free(keel_group *group, keel_tensor *tensor) KEEL_NOEXCEPT;

/**
 * Makes an ordinary tensor of `peer`'s elements of the symmetric `tensor`, without a copy. Your own code and operators
 * can read and write it. It outlasts the allocation, the group and the peer's process.
 * @since 1.0
 */
KEEL_API keel_status keel_heap_map(keel_group *group, int32_t peer, keel_tensor *tensor,
                                   keel_tensor **out_tensor) KEEL_NOEXCEPT;

/** Copies `source` to `peer`'s elements of the symmetric `target`, as keel_tensor_copy() does. @since 1.0 */
KEEL_API keel_status keel_heap_put(keel_group *group, int32_t peer, keel_tensor *target, keel_tensor *source,
                                   keel_queue *queue, keel_event **out_event) KEEL_NOEXCEPT;

/** Copies `peer`'s elements of the symmetric `source` to `target`, likewise. @since 1.0 */
KEEL_API keel_status keel_heap_get(keel_group *group, int32_t peer, keel_tensor *target, keel_tensor *source,
                                   keel_queue *queue, keel_event **out_event) KEEL_NOEXCEPT;

/**
 * Puts, and then applies `operation` to `peer`'s element `index` of the symmetric i32 or i64 `signals`. Whoever sees
 * that change also sees the data. With `target` and `source` both NULL, it only signals.
 *
 * `operation` is not a fetch or a compare-and-swap, and the element is not one of `target`'s.
 * @since 1.0
 */
KEEL_API keel_status keel_heap_put_signal(keel_group *group, int32_t peer, keel_tensor *target, keel_tensor *source,
                                          keel_tensor *signals, int64_t index, keel_atomic_operation operation,
                                          int64_t value, keel_queue *queue, keel_event **out_event) KEEL_NOEXCEPT;

/**
 * Waits until this rank's element `index` of the symmetric i32 or i64 `signals` compares so with `value`.
 * `*out_seen` is the element as it was last seen, also after a timeout. It may be NULL, and must be with a queue.
 *
 * In a queue it holds back that queue alone. Its time starts when its turn comes, and if that runs out the command
 * fails with KEEL_PEER_LOST. No timeout fails the group. A wait whose condition holds succeeds even in a failed group.
 *
 * @retval KEEL_TIMEOUT      With no queue: not yet. A timeout of 0 tests.
 * @retval KEEL_PEER_LOST    Some rank has died or aborted.
 * @retval KEEL_PEER_CLOSED  Every other rank has released the group.
 * @since 1.0
 */
KEEL_API keel_status keel_heap_wait_until(keel_group *group, keel_tensor *signals, int64_t index,
                                          keel_comparison comparison, int64_t value, int64_t timeout_ns,
                                          int64_t *out_seen, keel_queue *queue, keel_event **out_event) KEEL_NOEXCEPT;

/**
 * Applies `operation` to `peer`'s element `index` of the symmetric i32 or i64 `target`. All atomic operations are
 * sequentially consistent. `expected` counts only for a compare-and-swap. `out_previous` may be NULL.
 * @since 1.0
 */
KEEL_API keel_status keel_heap_atomic(keel_group *group, int32_t peer, keel_tensor *target, int64_t index,
                                      keel_atomic_operation operation, int64_t value, int64_t expected,
                                      int64_t *out_previous) KEEL_NOEXCEPT;

/**
 * The same for each element of `target` in turn, which may also be f32 or f64 unless the operation is bitwise.
 *
 * The other tensors have its type and shape. `values` is NULL for a fetch, and `expected` for all but a
 * compare-and-swap. `previous` may be NULL, and overlaps none of them.
 * @since 1.0
 */
KEEL_API keel_status keel_heap_atomic_each(keel_group *group, int32_t peer, keel_tensor *target,
                                           keel_atomic_operation operation, keel_tensor *values, keel_tensor *expected,
                                           keel_tensor *previous, keel_queue *queue,
                                           keel_event **out_event) KEEL_NOEXCEPT;

/**
 * Has this thread's earlier stores to mapped tensors arrive before its later ones. Keel's own calls need no fence:
 * those of one thread, or of one queue, arrive in order.
 * @since 1.0
 */
KEEL_API keel_status keel_heap_fence(keel_group *group) KEEL_NOEXCEPT;

/**
 * Waits for `queue` as keel_queue_synchronize() does, unless it is NULL. All that it and this thread have written is
 * then visible to every rank, and waits that a plain store has satisfied are woken.
 * @since 1.0
 */
KEEL_API keel_status keel_heap_quiet(keel_group *group, keel_queue *queue, int64_t timeout_ns) KEEL_NOEXCEPT;

KEEL_END_DECLS

#endif
