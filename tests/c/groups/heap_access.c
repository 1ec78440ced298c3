/* Puts, signals, waits and atomic operations. tests/python/groups/test_heap.py checks their values against NumPy. */
#include "heap.h"

static int64_t apply(int32_t peer, keel_tensor *target, int64_t index, keel_atomic_operation operation, int64_t value,
                     int64_t expected) {
  int64_t previous = -1;
  assert_ok(keel_heap_atomic(me.group, peer, target, index, operation, value, expected, &previous));
  return previous;
}

/* A message goes round and round. Each holder checks all of it, and adds 1. */
static void pass_a_message(keel_queue *queue, int64_t length, int64_t step, int laps) {
  keel_tensor *inbox = slice(symmetric(KEEL_I32, SHAPE(length * step)), 0, 0, INT64_MAX, step);
  keel_tensor *signals = symmetric(KEEL_I32, SHAPE(1)), *outbox = new_tensor(me.device, KEEL_I32, SHAPE(length));
  const int32_t *in = address_of(inbox);
  int32_t *out = address_of(outbox);
  for (int lap = 0; lap < laps; ++lap) {
    const int32_t hops = (lap * me.size) + me.rank;
    const int64_t arrivals = me.rank == 0 ? lap : lap + 1;
    assert_ok(queue ? keel_event_wait(submit_wait(queue, signals, 0, arrivals, PATIENCE), PATIENCE)
                    : await_count(signals, 0, arrivals, PATIENCE));
    for (int64_t i = length - 1; i >= 0; --i) {
      if (hops > 0 && in[i * step] != hops + i) fail_with("hop %d: element %ld is %d", hops, i, in[i * step]);
      out[i] = hops + 1 + (int32_t)i;
    }
    assert_ok(keel_heap_put_signal(me.group, next_rank(), inbox, outbox, signals, 0, KEEL_ATOMIC_ADD, 1, queue, NULL));
  }
  assert_ok(keel_heap_quiet(me.group, queue, PATIENCE));
  barrier();
}

RANKS_TEST(a_signal_comes_after_its_data, 3) {
  keel_queue *const queues[] = {NULL, new_queue(open_host(2), NONE)};
  for (size_t i = 0; i < COUNT(queues); ++i) {
    pass_a_message(queues[i], 1, 1, 100);
    pass_a_message(queues[i], 700, 3, 30);
    pass_a_message(queues[i], 150000, 1, 3);
    pass_a_message(queues[i], 20000, 2, 3);
  }
}

RANKS_TEST(each_comparison_is_as_in_c, 1) {
  keel_tensor *signals = symmetric(KEEL_I32, SHAPE(1));
  apply(0, signals, 0, KEEL_ATOMIC_SET, -5, 0);
  const struct {
    keel_comparison comparison;
    const char *holds; /* Against -6, -5 and 4. */
  } cases[] = {{KEEL_COMPARE_EQ, "-y-"}, {KEEL_COMPARE_NE, "y-y"}, {KEEL_COMPARE_LT, "--y"},
               {KEEL_COMPARE_LE, "-yy"}, {KEEL_COMPARE_GT, "y--"}, {KEEL_COMPARE_GE, "yy-"}};
  const int64_t values[] = {-6, -5, 4};
  for (size_t i = 0; i < COUNT(cases) * COUNT(values); ++i) {
    int64_t seen = 0;
    assert_status(
        keel_heap_wait_until(me.group, signals, 0, cases[i / 3].comparison, values[i % 3], 0, &seen, NULL, NULL),
        cases[i / 3].holds[i % 3] == 'y' ? KEEL_OK : KEEL_TIMEOUT);
    assert_int_equal(seen, -5);
  }
}

RANKS_TEST(atomic_operations_lose_nothing, 4) {
  enum { TURNS = 2000, TICKETS = 0, SWAPPED = 1 };
  keel_tensor *counters = symmetric(KEEL_I64, SHAPE(2)), *taken = symmetric(KEEL_I32, SHAPE(4 * TURNS));
  keel_tensor *sums = symmetric(KEEL_F32, SHAPE(2)), *terms = f32_vector(me.device, FLOATS(1, -0.5F));
  for (int turn = 0; turn < TURNS; ++turn) {
    const int64_t ticket = apply(0, counters, TICKETS, KEEL_ATOMIC_ADD, 1, 0);
    assert_int_equal(apply(1, taken, ticket, KEEL_ATOMIC_SET, 1, 0), 0);
    for (int64_t guess = 0, was;
         (was = apply(2, counters, SWAPPED, KEEL_ATOMIC_COMPARE_SWAP, guess + 1, guess)) != guess;) {
      guess = was;
    }
    assert_ok(keel_heap_atomic_each(me.group, 3, sums, KEEL_ATOMIC_ADD, terms, NULL, NULL, NULL, NULL));
  }
  barrier();
  assert_int_equal(apply(0, counters, TICKETS, KEEL_ATOMIC_FETCH, 0, 0), 4 * TURNS);
  assert_int_equal(apply(2, counters, SWAPPED, KEEL_ATOMIC_FETCH, 0, 0), 4 * TURNS);
  assert_floats(mapped(3, sums), FLOATS(4 * TURNS, -2 * TURNS));
  barrier();
}

RANKS_TEST(a_put_an_atomic_or_a_quiet_ends_a_sleeping_wait, 2) {
  keel_tensor *flags = symmetric(KEEL_I64, SHAPE(4)), *one = i64_vector(me.device, INTS(1));
  keel_queue *queue = new_queue(me.device, NONE);
  for (int i = 0; i < 4 && me.rank == 0; ++i) {
    keel_event *event = submit_wait(queue, flags, i, 1, PATIENCE);
    assert_soon(is_blocked(queue));
    reach_stage(i + 1);
    assert_ok(await_count(flags, i, 1, PATIENCE));
    assert_ok(keel_event_wait(event, PATIENCE));
  }
  if (me.rank == 1) {
    await_stage(0, 1);
    assert_ok(keel_heap_put(me.group, 0, slice(flags, 0, 0, 1, 1), one, NULL, NULL));
    await_stage(0, 2);
    apply(0, flags, 1, KEEL_ATOMIC_OR, 1, 0);
    await_stage(0, 3);
    assert_ok(
        keel_heap_atomic_each(me.group, 0, slice(flags, 0, 2, 3, 1), KEEL_ATOMIC_XOR, one, NULL, NULL, queue, NULL));
    await_stage(0, 4);
    assert_ok(keel_heap_fence(me.group));
    ((int64_t *)address_of(mapped(0, flags)))[3] = 1;
    assert_ok(keel_heap_quiet(me.group, NULL, 0));
  }
  barrier();
}

RANKS_TEST(a_wait_holds_back_its_queue_alone, 2) {
  keel_tensor *signals = symmetric(KEEL_I64, SHAPE(2)), *x = zeros(me.device, SHAPE(1));
  keel_queue *queues[] = {new_queue(me.device, ATTRS(int_attr("priority", 9))), new_queue(me.device, NONE)};
  keel_event *fills[2];
  for (int i = 0; i < 2; ++i) {
    submit_wait(queues[i], signals, i, 1, KEEL_FOREVER);
    fills[i] = submit_fill(queues[i], x, i + 1);
    assert_soon(is_blocked(queues[i]));
  }
  assert_ok(keel_event_wait(submit_fill(new_queue(me.device, NONE), x, 5), PATIENCE));
  assert_status(keel_heap_quiet(me.group, queues[0], A_MOMENT), KEEL_TIMEOUT);
  assert_floats(x, FLOATS(5));
  for (int i = 1; i >= 0; --i) {
    barrier();
    assert_ok(add_to(next_rank(), signals, i, NULL));
    assert_ok(keel_event_wait(fills[i], PATIENCE));
    assert_floats(x, FLOATS(i + 1));
  }
  barrier();
}

RANKS_TEST(a_timeout_or_a_cancellation_leaves_the_group_usable, 2) {
  keel_tensor *signals = symmetric(KEEL_I64, SHAPE(1));
  keel_queue *queue = new_queue(me.device, NONE);
  assert_status(await_count(signals, 0, 1, A_MOMENT), KEEL_TIMEOUT);
  for (int64_t timeout = 0; timeout <= A_MOMENT; timeout += A_MOMENT) {
    assert_fails(keel_event_wait(submit_wait(queue, signals, 0, 1, timeout), PATIENCE), KEEL_PEER_LOST, ">= 1");
    assert_ok(keel_queue_reset(queue));
  }
  keel_event *cancelled = submit_wait(queue, signals, 0, 1, KEEL_FOREVER);
  assert_soon(is_blocked(queue));
  assert_ok(keel_event_cancel(cancelled));
  assert_status(keel_event_wait(cancelled, PATIENCE), KEEL_CANCELLED);
  barrier();
  assert_ok(add_to(next_rank(), signals, 0, queue));
  assert_ok(keel_event_wait(submit_wait(queue, signals, 0, 1, PATIENCE), PATIENCE));
  barrier();
  submit_wait(queue, signals, 0, 2, KEEL_FOREVER); /* Closing the device ends this one. */
}

RANKS_TEST(a_cancelled_put_does_not_signal, 1) {
  keel_tensor *inbox = symmetric(KEEL_F32, SHAPE(2)), *signals = symmetric(KEEL_I64, SHAPE(1));
  keel_queue *queue = new_queue(me.device, NONE);
  struct gate *gate = hold_queue(queue);
  keel_event *put = NULL;
  assert_ok(keel_heap_put_signal(me.group, 0, inbox, zeros(me.device, SHAPE(2)), signals, 0, KEEL_ATOMIC_SET, 1, queue,
                                 &put));
  assert_ok(keel_event_cancel(keep_event(put)));
  open_gate(gate);
  assert_ok(keel_heap_quiet(me.group, queue, PATIENCE));
  assert_status(await_count(signals, 0, 1, 0), KEEL_TIMEOUT);
}

/* Each poll gives up at once, so the work is launched again and again. */
RANKS_TEST(work_that_is_interrupted_is_done_once, 1) {
  enum { LENGTH = 200000 };
  keel_tensor *sums = symmetric(KEEL_F32, SHAPE(LENGTH)), *signals = symmetric(KEEL_I64, SHAPE(1));
  keel_tensor *terms = counting(me.device, SHAPE(LENGTH));
  keel_queue *queue = new_queue(me.device, NONE);
  assert_ok(keel_heap_put_signal(me.group, 0, sums, terms, signals, 0, KEEL_ATOMIC_ADD, 1, queue, NULL));
  assert_ok(keel_heap_atomic_each(me.group, 0, sums, KEEL_ATOMIC_ADD, terms, NULL, NULL, queue, NULL));
  while (keel_queue_synchronize(queue, 20000) == KEEL_TIMEOUT) {
    assert_ok(keel_queue_suspend(queue, PATIENCE));
    assert_ok(keel_queue_resume(queue));
  }
  const float *got = address_of(sums);
  for (int i = 0; i < LENGTH; ++i) assert_true(got[i] == 2.0F * (float)i);
  assert_int_equal(apply(0, signals, 0, KEEL_ATOMIC_FETCH, 0, 0), 1);
}

RANKS_TEST(a_death_ends_every_kind_of_wait_within_a_second, 5) {
  keel_tensor *signals = symmetric(KEEL_I64, SHAPE(2));
  int64_t *const died_ns = address_of(mapped(4, symmetric(KEEL_I64, SHAPE(1))));
  assert_ok(add_to(me.rank, signals, 1, NULL));
  barrier();
  if (me.rank == 4) {
    for (int32_t rank = 0; rank < 4; ++rank) await_stage(rank, 1);
    *died_ns = now_ns();
    die();
  }
  keel_queue *queue = new_queue(me.device, NONE);
  keel_event *queued = me.rank == 0 ? submit_wait(queue, signals, 0, 1, KEEL_FOREVER) : NULL;
  assert_soon(!queued || is_blocked(queue));
  reach_stage(1);
  keel_status status = KEEL_OK;
  if (me.rank == 0) status = keel_event_wait(queued, PATIENCE);
  if (me.rank == 1) status = await_count(signals, 0, 1, PATIENCE);
  if (me.rank == 2) assert_soon((status = await_count(signals, 0, 1, 0)) != KEEL_TIMEOUT);
  if (me.rank == 3) assert_soon((status = keel_heap_atomic(me.group, 4, signals, 0, KEEL_ATOMIC_FETCH, 0, 0, NULL)));
  assert_fails(status, KEEL_PEER_LOST, "rank 4");
  assert_in_range(now_ns() - *died_ns, 0, A_SECOND);
  assert_fails(add_to(0, signals, 0, NULL), KEEL_PEER_LOST, "rank 4");
  assert_ok(await_count(signals, 1, 1, 0));
  reach_stage(2);
  for (int32_t rank = 0; rank < 4; ++rank) await_stage(rank, 2);
}

static bool polls_by_waiting;

/* No third rank is there to notice the death on this one's behalf. */
static void poll_for_a_dead_rank(void) {
  keel_tensor *signals = symmetric(KEEL_I64, SHAPE(1));
  reach_stage(1);
  await_stage(0, 1);
  if (me.rank == 1) die();
  assert_soon(KEEL_PEER_LOST == (polls_by_waiting
                                     ? await_count(signals, 0, 1, 0)
                                     : keel_heap_atomic(me.group, 1, signals, 0, KEEL_ATOMIC_FETCH, 0, 0, NULL)));
}

TEST(a_rank_that_only_polls_notices_a_death) {
  run_ranks(2, poll_for_a_dead_rank);
  polls_by_waiting = true;
  run_ranks(2, poll_for_a_dead_rank);
}

RANKS_TEST(a_rank_may_signal_and_leave, 2) {
  keel_tensor *signals = symmetric(KEEL_I64, SHAPE(1));
  if (me.rank == 1) {
    assert_ok(add_to(0, signals, 0, NULL));
    return;
  }
  assert_ok(keel_event_wait(submit_wait(new_queue(me.device, NONE), signals, 0, 1, PATIENCE), PATIENCE));
  assert_fails(await_count(signals, 0, 2, PATIENCE), KEEL_PEER_CLOSED, "has left");
  assert_ok(await_count(signals, 0, 1, PATIENCE));
}

RANKS_TEST(a_refused_call_changes_nothing, 1) {
  keel_tensor *words = symmetric(KEEL_I32, SHAPE(4)), *reals = symmetric(KEEL_F32, SHAPE(4));
  keel_tensor *front = slice(words, 0, 0, 2, 1), *middle = slice(words, 0, 1, 3, 1);
  keel_tensor *ones = tensor_from(me.device, KEEL_I32, SHAPE(2), (int32_t[]){1, 1});
  keel_tensor *read_only = lend(me.device, words, KEEL_TENSOR_READ_ONLY, new_owner());
  keel_group *group = me.group;
  assert_refused(keel_heap_put_signal(group, 0, words, ones, words, 3, KEEL_ATOMIC_SET, 1, NULL, NULL), "overwrite");
  assert_refused(keel_heap_put_signal(group, 0, reals, ones, words, 3, KEEL_ATOMIC_SET, 1, NULL, NULL),
                 "like the target");
  assert_refused(keel_heap_put_signal(group, 0, front, ones, words, 3, KEEL_ATOMIC_FETCH, 1, NULL, NULL), "operation");
  assert_refused(keel_heap_put_signal(group, 0, front, ones, words, 4, KEEL_ATOMIC_SET, 1, NULL, NULL), "index");
  assert_refused(keel_heap_put(group, 0, front, middle, NULL, NULL), "overlaps");
  assert_refused(keel_heap_put(group, 0, view(words, SHAPE(2), INTS(0), 0), ones, NULL, NULL), "distinct");
  assert_refused(keel_heap_put(group, 0, ones, front, NULL, NULL), "target");
  assert_refused(keel_heap_get(group, 0, slice(read_only, 0, 2, 4, 1), front, NULL, NULL), "read-only");
  assert_refused(add_to(0, read_only, 0, NULL), "read-only");
  assert_refused(add_to(0, reals, 0, NULL), "i32 or i64");
  assert_refused(keel_heap_atomic(group, 0, words, 0, KEEL_ATOMIC_ADD, INT64_C(1) << 31, 0, NULL), "value");
  assert_refused(keel_heap_atomic(group, 0, words, 0, KEEL_ATOMIC_COMPARE_SWAP, 1, INT64_C(1) << 32, NULL),
                 "expected:");
  assert_refused(keel_heap_atomic_each(group, 0, reals, KEEL_ATOMIC_OR, reals, NULL, NULL, NULL, NULL), "i32 or i64");
  assert_refused(keel_heap_atomic_each(group, 0, front, KEEL_ATOMIC_ADD, ones, NULL, middle, NULL, NULL), "previous");
  assert_refused(keel_heap_atomic_each(group, 0, front, KEEL_ATOMIC_ADD, ones, ones, NULL, NULL, NULL), "expected:");
  assert_memory_equal(address_of(words), (int32_t[4]){0}, 4 * sizeof(int32_t));
}
