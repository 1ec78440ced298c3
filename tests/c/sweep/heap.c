/* Valid calls of <keel/heap.h>. */
#include "sweep.h"

static keel_tensor *new_symmetric(void) {
  keel_tensor *tensor = NULL;
  assert_ok(keel_heap_allocate(live.group, KEEL_I64, SHAPE(2), NONE, &tensor));
  return keep_tensor(tensor);
}

SWEEP_TEST(keel_heap_allocate) {
  SWEEP_MAKING(tensor, keel_heap_allocate(live.group, KEEL_F32, SHAPE(2, 3), NONE, &made), "options");
}

SWEEP_TEST(keel_heap_free) {
  keel_tensor *tensor = new_symmetric();
  SWEEP(keel_heap_free(live.group, tensor), "");
}

SWEEP_TEST(keel_heap_map) {
  keel_tensor *tensor = new_symmetric();
  SWEEP_MAKING(tensor, keel_heap_map(live.group, 0, tensor, &made), "");
}

SWEEP_TEST(keel_heap_put) {
  keel_tensor *target = new_symmetric(), *source = new_symmetric();
  SWEEP(keel_heap_put(live.group, 0, target, source, NULL, NULL), "queue out_event");
  SWEEP_MAKING(event, keel_heap_put(live.group, 0, target, source, live.queue, &made), "out_event");
}

SWEEP_TEST(keel_heap_get) {
  keel_tensor *target = new_symmetric(), *source = new_symmetric();
  SWEEP_MAKING(event, keel_heap_get(live.group, 0, target, source, live.queue, &made), "out_event");
}

SWEEP_TEST(keel_heap_put_signal) {
  keel_tensor *target = new_symmetric(), *source = new_symmetric(), *signals = new_symmetric();
  SWEEP_MAKING(event,
               keel_heap_put_signal(live.group, 0, target, source, signals, 1, KEEL_ATOMIC_ADD, 1, live.queue, &made),
               "out_event");
}

SWEEP_TEST(keel_heap_wait_until) {
  keel_tensor *signals = new_symmetric();
  int64_t seen = 0;
  SWEEP(keel_heap_wait_until(live.group, signals, 1, KEEL_COMPARE_EQ, 0, PATIENCE, &seen, NULL, NULL),
        "out_seen queue out_event");
  SWEEP_MAKING(event,
               keel_heap_wait_until(live.group, signals, 1, KEEL_COMPARE_EQ, 0, PATIENCE, NULL, live.queue, &made),
               "out_seen out_event");
}

SWEEP_TEST(keel_heap_atomic) {
  keel_tensor *target = new_symmetric();
  int64_t previous = 0;
  SWEEP(keel_heap_atomic(live.group, 0, target, 1, KEEL_ATOMIC_COMPARE_SWAP, 1, 0, &previous), "out_previous");
}

SWEEP_TEST(keel_heap_atomic_each) {
  keel_tensor *target = new_symmetric(), *values = new_symmetric(), *previous = new_symmetric();
  SWEEP_MAKING(event,
               keel_heap_atomic_each(live.group, 0, target, KEEL_ATOMIC_COMPARE_SWAP, values, values, previous,
                                     live.queue, &made),
               "previous out_event");
}

SWEEP_TEST(keel_heap_fence) { SWEEP(keel_heap_fence(live.group), ""); }

SWEEP_TEST(keel_heap_quiet) { SWEEP(keel_heap_quiet(live.group, live.queue, PATIENCE), "queue"); }
