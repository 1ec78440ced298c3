/* What the symmetric heap's cases share. */
#ifndef TESTS_HEAP_H
#define TESTS_HEAP_H

#include "ranks.h"

static inline keel_tensor *symmetric(keel_dtype dtype, const int64_t *shape, size_t rank) {
  keel_tensor *tensor = NULL;
  assert_ok(keel_heap_allocate(me.group, dtype, shape, rank, NONE, &tensor));
  return keep_tensor(tensor);
}

static inline keel_tensor *mapped(int32_t peer, keel_tensor *tensor) {
  keel_tensor *theirs = NULL;
  assert_ok(keel_heap_map(me.group, peer, tensor, &theirs));
  return keep_tensor(theirs);
}

static inline void *address_of(keel_tensor *tensor) {
  const keel_tensor_desc desc = describe(tensor);
  return (char *)desc.memory + desc.offset;
}

static inline int32_t next_rank(void) { return (me.rank + 1) % me.size; }
static inline int32_t previous_rank(void) { return (me.rank + me.size - 1) % me.size; }

static inline keel_status add_to(int32_t peer, keel_tensor *signals, int64_t index, keel_queue *queue) {
  return keel_heap_put_signal(me.group, peer, NULL, NULL, signals, index, KEEL_ATOMIC_ADD, 1, queue, NULL);
}

static inline keel_status await_count(keel_tensor *signals, int64_t index, int64_t count, int64_t timeout_ns) {
  return keel_heap_wait_until(me.group, signals, index, KEEL_COMPARE_GE, count, timeout_ns, NULL, NULL, NULL);
}

static inline keel_event *submit_wait(keel_queue *queue, keel_tensor *signals, int64_t index, int64_t count,
                                      int64_t timeout_ns) {
  keel_event *event = NULL;
  assert_ok(keel_heap_wait_until(me.group, signals, index, KEEL_COMPARE_GE, count, timeout_ns, NULL, queue, &event));
  return keep_event(event);
}

static inline bool is_blocked(keel_queue *queue) {
  keel_facts *facts = NULL;
  assert_ok(keel_queue_facts(queue, &facts));
  return strcmp(text_fact(keep_facts(facts), "state"), "blocked") == 0;
}

#endif
