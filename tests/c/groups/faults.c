/* Ranks that disagree, stay away, give up or die. KEEL_TEST_KILLS makes the last case longer. */
#include <signal.h>

#include "collectives.h"

static keel_status run_on(keel_op *op, keel_dtype dtype, int64_t count, int64_t result_count) {
  return keel_op_run(op, TENSORS(converted(zeros(me.device, SHAPE(count)), dtype)),
                     TENSORS(new_tensor(me.device, dtype, SHAPE(result_count))), NULL, NULL);
}

static void rejoin(const keel_attr *options, size_t count) {
  me.group = join_group(me.device, me.name, me.rank, me.size, options, count);
}

/* The first to notice words it, and that may be any rank, so only the odd one's part is certain. */
RANKS_TEST(every_rank_learns_who_disagrees_and_on_what, 3) {
  const bool odd = me.rank == 2;
  assert_refused(try_sum(me.group, odd ? 5 : 4), "has count=4, and rank 2 has count=5");
  assert_refused(try_sum(me.group, 4), "rank 2 has count=5");
  rejoin(NONE);
  assert_refused(try_sum(me.group, odd ? 0 : 1000000), "has count=1000000, and rank 2 has count=0");
  rejoin(NONE);
  assert_refused(run_on(COLLECTIVE("all_reduce", ), odd ? KEEL_I32 : KEEL_F32, 4, 4),
                 "type=f32, and rank 2 has type=i32");
  rejoin(NONE);
  assert_refused(run_on(COLLECTIVE("all_reduce", text_attr("op", odd ? "max" : "sum")), KEEL_F32, 4, 4),
                 "op=sum, and rank 2 has op=max");
  rejoin(NONE);
  assert_refused(run_on(COLLECTIVE("broadcast", int_attr("root", odd ? 2 : 0)), KEEL_F32, 4, 4),
                 "root=0, and rank 2 has root=2");
  rejoin(NONE);
  assert_refused(odd ? keel_group_barrier(me.group, NULL, NULL) : try_sum(me.group, 1),
                 "calls all_reduce, and rank 2 calls barrier");
  rejoin(NONE);
  assert_refused(run_on(COLLECTIVE("reduce_scatter_v", ints_attr("counts", INTS(1, odd ? 0 : 1, 1))), KEEL_F32, 3, 1),
                 "rank 2 has part 1=0 from 1");
  rejoin(NONE);
  keel_op *product = COLLECTIVE("linear_parallel", text_attr("dtype", odd ? "f16" : "f32"));
  assert_refused(keel_op_run(product, TENSORS(zeros(me.device, SHAPE(1, 2)), zeros(me.device, SHAPE(3, 2))),
                             TENSORS(new_tensor(me.device, odd ? KEEL_F16 : KEEL_F32, SHAPE(1, 3))), NULL, NULL),
                 "dtype=f32, and rank 2 has dtype=f16");
  /* Only rank 2 can see this one, and the others must not succeed. */
  rejoin(NONE);
  keel_op *unequal = COLLECTIVE("all_to_all", ints_attr("recv_counts", INTS(odd ? 2 : 1, 1, 1)));
  assert_refused(run_on(unequal, KEEL_F32, 3, odd ? 4 : 3), "rank 0 sends rank 2 1 elements, and that expects 2");
}

RANKS_TEST(a_part_of_the_right_count_and_the_wrong_shape_is_refused, 2) {
  const int64_t rows = 2 + me.rank, columns = 3 - me.rank;
  keel_op *op = COLLECTIVE("all_to_all", int_attr("concat_axis", 1), ints_attr("send_counts", INTS(rows, rows)),
                           ints_attr("recv_counts", INTS(columns, columns)));
  assert_refused(keel_op_run(op, TENSORS(zeros(me.device, SHAPE(2 * rows, columns))),
                             TENSORS(zeros(me.device, SHAPE(rows, 2 * columns))), NULL, NULL),
                 "send_counts=[2,2], and rank 1 has send_counts=[3,3]");
}

static void miss_a_collective(void) {
  rejoin(ATTRS(int_attr("timeout_ns", A_SECOND / 20)));
  if (me.rank == 1) {
    await_stage(0, 1);
  } else {
    keel_queue *queue = new_queue(me.device, NONE);
    assert_ok(keel_group_barrier(me.group, queue, NULL));
    assert_fails(keel_queue_synchronize(queue, PATIENCE), KEEL_PEER_LOST,
                 "rank 1 did not come to barrier within 0.05 s");
    reach_stage(1);
  }
  assert_fails(try_sum(me.group, 1), KEEL_PEER_LOST, "rank 1 did not come");
}

TEST(a_rank_that_misses_a_collective_is_named_at_the_timeout) { run_processes(2, miss_a_collective); }

/* Joining is repeated until this rank's message shows that it has met the other. */
static void join_without_two_ranks(void) {
  keel_group *group = POISON;
  for (int met = 0; !met;) {
    assert_status(keel_group_join(me.device, me.name, 2 * me.rank + 1, 4, NONE, A_SECOND / 20, &group), KEEL_TIMEOUT);
    assert_null(group);
    met = strstr(keel_last_error(), "ranks 0 and 2 did not come") != NULL;
  }
  reach_stage(1);
  while (!has_reached_stage(1 - me.rank, 1)) {
    assert_status(keel_group_join(me.device, me.name, 2 * me.rank + 1, 4, NONE, A_SECOND / 20, &group), KEEL_TIMEOUT);
  }
}

TEST(ranks_that_never_join_are_named_even_rank_0) { run_processes(2, join_without_two_ranks); }

static void join_impatiently(void) {
  for (int round = 0; round < 5; ++round) {
    keel_group *group = NULL;
    keel_status status = KEEL_TIMEOUT;
    const char *name = me.rank ? me.name : case_text(" %s\n", me.name);
    for (int64_t patience = 100000; status == KEEL_TIMEOUT; patience += patience / 4) {
      status = keel_group_join(me.device, name, me.rank, me.size, NONE, patience, &group);
    }
    assert_ok(status);
    assert_ok(try_sum(keep_group(group), 3));
    drop(group);
  }
}

TEST(a_join_that_timed_out_can_be_repeated) { run_processes(4, join_impatiently); }

static void join_with_another_size(void) {
  keel_group *group = NULL;
  assert_refused(keel_group_join(me.device, me.name, me.rank, 2 + me.rank, NONE, PATIENCE, &group), "rank 1 gave 3");
}

TEST(ranks_that_disagree_on_the_size_are_both_told) { run_processes(2, join_with_another_size); }

static void join_as_twins(void) {
  if (me.rank == 2) {
    assert_soon(has_reached_stage(0, 1) || has_reached_stage(1, 1));
  }
  keel_group *group = NULL;
  const keel_status status = keel_group_join(me.device, me.name, me.rank / 2, 2, NONE, PATIENCE, &group);
  if (status == KEEL_OK) return assert_ok(try_sum(keep_group(group), 2));
  assert_refused(status, "another process has come as rank 0");
  reach_stage(1);
}

TEST(a_second_process_with_the_same_rank_is_refused_and_the_first_stays) { run_processes(3, join_as_twins); }

RANKS_TEST(cancelling_a_collective_fails_the_group_everywhere, 3) {
  if (me.rank == 0) {
    keel_queue *queue = new_queue(me.device, NONE);
    keel_tensor *x = own_values(0, 100000);
    keel_event *event = submit(queue, COLLECTIVE("all_reduce", ), TENSORS(x), TENSORS(zeros(me.device, SHAPE(100000))));
    drop(x);
    assert_status(keel_event_wait(event, A_MOMENT), KEEL_TIMEOUT);
    assert_ok(keel_event_cancel(event));
    assert_status(keel_event_wait(event, PATIENCE), KEEL_CANCELLED);
    reach_stage(1);
  }
  if (me.rank == 2) await_stage(0, 1);
  assert_fails(try_sum(me.group, 100000), KEEL_PEER_LOST, "rank 0 gave up");
}

RANKS_TEST(a_collective_behind_a_failed_command_fails_the_group, 2) {
  if (me.rank == 1) {
    keel_queue *queue = new_queue(me.device, NONE);
    struct gate *gate = hold_queue(queue);
    submit_failure(queue, me.device);
    assert_ok(keel_group_barrier(me.group, queue, NULL));
    open_gate(gate);
    assert_status(keel_queue_synchronize(queue, PATIENCE), KEEL_OUT_OF_RANGE);
  }
  assert_fails(keel_group_barrier(me.group, NULL, NULL), KEEL_PEER_LOST, "rank 1 gave up");
}

RANKS_TEST(an_abort_carries_its_reason, 2) {
  if (me.rank == 1) assert_ok(keel_group_abort(me.group, "the disk {} is full"));
  assert_fails(try_sum(me.group, 1), KEEL_PEER_LOST, "rank 1 aborted: the disk {} is full");
  keel_facts *facts = NULL;
  assert_ok(keel_group_facts(me.group, &facts));
  assert_int_equal(int_fact(keep_facts(facts), "failed"), 1);
  assert_contains(text_fact(facts, "failure"), "is full");
}

RANKS_TEST(a_rank_that_leaves_troubles_only_later_collectives, 3) {
  assert_ok(try_sum(me.group, 50000));
  if (me.rank == 1) return;
  reach_stage(1);
  await_stage(2 - me.rank, 1);
  assert_fails(try_sum(me.group, 1), KEEL_PEER_CLOSED, "rank 1 has left");
}

static void *close_device_soon(void *device) {
  usleep(20000);
  keel_device_close(device, PATIENCE);
  return NULL;
}

RANKS_TEST(closing_the_device_ends_a_direct_call_that_waits, 2) {
  if (me.rank == 1) return await_stage(0, 1);
  pthread_t closer;
  assert_int_equal(pthread_create(&closer, NULL, close_device_soon, me.device), 0);
  const keel_status status = keel_group_barrier(me.group, NULL, NULL);
  pthread_join(closer, NULL);
  assert_status(status, KEEL_CLOSED);
  reach_stage(1);
}

static unsigned seed;

static void *die_soon(void *microseconds) {
  usleep((uintptr_t)microseconds);
  die();
}

static void survive_a_kill(void) {
  const int64_t counts[] = {1, 3000, 300000};
  const int32_t victim = rand_r(&seed) % me.size;
  const int64_t count = counts[rand_r(&seed) % COUNT(counts)];
  pthread_t killer;
  void *delay = (void *)(uintptr_t)(rand_r(&seed) % 5000);  // NOLINT(performance-no-int-to-ptr)
  if (me.rank == victim) assert_int_equal(pthread_create(&killer, NULL, die_soon, delay), 0);

  keel_queue *queue = new_queue(me.device, NONE);
  keel_status status = KEEL_OK;
  while (status == KEEL_OK) {
    status = try_sum(me.group, count);
    if (status == KEEL_OK) status = keel_group_barrier(me.group, queue, NULL);
    if (status == KEEL_OK) status = keel_queue_synchronize(queue, PATIENCE);
  }
  const int64_t noticed = now_ns() - death_time(victim);
  assert_fails(status, KEEL_PEER_LOST, case_text("rank %d died", victim));
  assert_in_range(noticed, 0, A_SECOND);
  assert_ok(try_sum(join_group(me.device, me.name, me.rank - (me.rank > victim), me.size - 1, NONE), 1000));
}

TEST(a_killed_rank_fails_every_survivor_within_a_second_and_they_can_regroup) {
  const char *kills = getenv("KEEL_TEST_KILLS");
  for (int kill = 0; kill < (kills ? atoi(kills) : 8); ++kill) {
    seed = kill * 2654435761U;
    run_ranks(2 + kill % 3, survive_a_kill);
  }
}
