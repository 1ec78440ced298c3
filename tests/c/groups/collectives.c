/* Results, order and scheduling. The Python suite has every type, axis and layout. */
#include "collectives.h"

keel_attr group_attr(keel_group *group) {
  return (keel_attr){.name = "group", .kind = KEEL_ATTR_HANDLE, .handle = group};
}

float value_of(int32_t rank, int64_t index) { return (float)(index % 4093 * (rank + 2) + rank); }

float sum_of(int32_t ranks, int64_t index) {
  float sum = 0;
  for (int32_t rank = 0; rank < ranks; ++rank) sum += value_of(rank, index);
  return sum;
}

float *floats_in(keel_tensor *tensor) {
  const keel_tensor_desc desc = describe(tensor);
  return desc.memory ? (float *)((char *)desc.memory + desc.offset) : NULL;
}

keel_tensor *own_values(int32_t rank, int64_t count) {
  keel_tensor *tensor = new_tensor(me.device, KEEL_F32, SHAPE(count));
  float *values = floats_in(tensor);
  for (int64_t i = 0; i < count; ++i) values[i] = value_of(rank, i);
  return tensor;
}

#define assert_each(tensor, expected)                                                                              \
  do {                                                                                                             \
    const float *got = floats_in(tensor);                                                                          \
    for (int64_t i = 0, end = (int64_t)element_count(tensor); i < end; ++i) {                                      \
      if (got[i] != (expected)) fail_with("element %ld of %ld is %g, not %g", i, end, got[i], (double)(expected)); \
    }                                                                                                              \
  } while (0)

keel_status try_sum(keel_group *group, int64_t count) {
  int32_t rank = 0, size = 0;
  assert_ok(keel_group_rank(group, &rank));
  assert_ok(keel_group_size(group, &size));
  keel_tensor *x = own_values(rank, count), *y = zeros(me.device, SHAPE(count));
  keel_op *op = new_op(me.device, "all_reduce", ATTRS(group_attr(group)));
  const keel_status status = keel_op_run(op, TENSORS(x), TENSORS(y), NULL, NULL);
  if (status == KEEL_OK) assert_each(y, sum_of(size, i));
  drop(op), drop(x), drop(y);
  return status;
}

/* Odd ranks work in place. */
static void check_every_collective(int64_t n) {
  void *scope = open_scope();
  const bool in_place = me.rank % 2;
  const int64_t all = n * me.size, own = n * me.rank;

  keel_tensor *x = own_values(me.rank, n), *y = in_place ? x : zeros(me.device, SHAPE(n));
  run(COLLECTIVE("all_reduce", ), TENSORS(x), TENSORS(y));
  assert_each(y, sum_of(me.size, i));

  x = own_values(me.rank, n), y = in_place ? x : zeros(me.device, SHAPE(n));
  run(COLLECTIVE("broadcast", int_attr("root", me.size - 1)), TENSORS(x), TENSORS(y));
  assert_each(y, value_of(me.size - 1, i));

  x = own_values(me.rank, n), y = zeros(me.device, SHAPE(all));
  if (in_place) {
    keel_tensor *part = slice(y, 0, own, own + n, 1);
    assert_ok(keel_tensor_copy(part, x, NULL, NULL));
    x = part;
  }
  run(COLLECTIVE("all_gather", ), TENSORS(x), TENSORS(y));
  assert_each(y, value_of((int32_t)(i / n), i % n));

  x = own_values(me.rank, all), y = in_place ? slice(x, 0, own, own + n, 1) : zeros(me.device, SHAPE(n));
  run(COLLECTIVE("reduce_scatter", ), TENSORS(x), TENSORS(y));
  assert_each(y, sum_of(me.size, own + i));

  x = own_values(me.rank, all), y = in_place ? x : zeros(me.device, SHAPE(all));
  run(COLLECTIVE("all_to_all", ), TENSORS(x), TENSORS(y));
  assert_each(y, value_of((int32_t)(i / n), own + i % n));

  /* Every part starts at the second row, so a rank that works in place writes what the others read. */
  int64_t counts[8], offsets[8];
  for (int32_t rank = 0; rank < me.size; ++rank) counts[rank] = n / (rank + 1), offsets[rank] = 1;
  const int64_t kept = counts[me.rank];
  x = own_values(me.rank, n + 1), y = in_place ? slice(x, 0, 0, kept, 1) : zeros(me.device, SHAPE(kept));
  run(COLLECTIVE("reduce_scatter_v", ints_attr("counts", counts, me.size), ints_attr("offsets", offsets, me.size)),
      TENSORS(x), TENSORS(y));
  assert_each(y, sum_of(me.size, i + 1));

  /* Each rank sends all that it has to the next. */
  int64_t sent[8] = {0}, received[8] = {0};
  const int32_t before = (me.rank + me.size - 1) % me.size;
  sent[(me.rank + 1) % me.size] = received[before] = n;
  x = own_values(me.rank, n), y = in_place ? x : zeros(me.device, SHAPE(n));
  run(COLLECTIVE("all_to_all", ints_attr("send_counts", sent, me.size), ints_attr("recv_counts", received, me.size)),
      TENSORS(x), TENSORS(y));
  assert_each(y, value_of(before, i));
  close_scope(scope);
}

static void check_every_size(void) {
  /* Within a letter, one enclosure, several, and more than the slots hold, which is too many to run at once. */
  const int64_t counts[] = {0, 1, 8, 9, 301, 2049, 32769, 270001};
  for (size_t i = 0; i < COUNT(counts); ++i) check_every_collective(counts[i]);
}

TEST(one_rank_copies) { run_ranks(1, check_every_size); }
TEST(two_ranks_get_exact_results) { run_ranks(2, check_every_size); }
TEST(three_ranks_get_exact_results) { run_ranks(3, check_every_size); }

RANKS_TEST(a_sum_that_outgrows_the_caches_is_exact, 2) {
  const int64_t count = (1 << 20) + 4099;
  keel_tensor *x = own_values(me.rank, count), *y = me.rank ? x : zeros(me.device, SHAPE(count));
  run(COLLECTIVE("all_reduce", ), TENSORS(x), TENSORS(y));
  assert_each(y, sum_of(2, i));
}

RANKS_TEST(more_ranks_than_cores_get_exact_results, 8) {
  check_every_collective(3);
  check_every_collective(4099);
}

RANKS_TEST(a_sum_is_taken_in_rank_order, 3) {
  /* (1e8 + 1) - 1e8 is 0 in f32, and either other order gives 1. */
  const float terms[] = {1e8F, 1, -1e8F};
  const int64_t counts[] = {1, 100000};
  for (size_t k = 0; k < COUNT(counts); ++k) {
    keel_tensor *x = zeros(me.device, SHAPE(counts[k])), *y = own_values(1, counts[k]);
    assert_ok(keel_tensor_fill(x, terms[me.rank], NULL, NULL));
    run(COLLECTIVE("all_reduce", ), TENSORS(x), TENSORS(y));
    assert_each(y, 0);
  }
}

static void pass_two_to_the_31_elements(void) {
  const int64_t half = (INT64_C(1) << 30) + 3, count = 2 * half;
  keel_tensor *x = new_tensor(me.device, KEEL_U8, SHAPE(count)), *y = new_tensor(me.device, KEEL_U8, SHAPE(count));
  uint8_t *from = (uint8_t *)floats_in(x), *to = (uint8_t *)floats_in(y);
  for (int64_t i = 0; i < count; ++i) from[i] = i % 127 + me.rank;
  int64_t wrong = 0;
  run(COLLECTIVE("all_reduce", ), TENSORS(x), TENSORS(y));
  for (int64_t i = 0; i < count; ++i) wrong += to[i] != i % 127 * 2 + 1;
  run(COLLECTIVE("broadcast", int_attr("root", 1)), TENSORS(x), TENSORS(y));
  for (int64_t i = 0; i < count; ++i) wrong += to[i] != i % 127 + 1;
  run(COLLECTIVE("all_to_all", ), TENSORS(x), TENSORS(y));
  for (int64_t i = 0; i < count; ++i)
    wrong += to[i] != (me.rank * half + i - (i >= half ? half : 0)) % 127 + (i >= half);
  keel_tensor *own = slice(y, 0, me.rank * half, (me.rank + 1) * half, 1);
  run(COLLECTIVE("reduce_scatter", ), TENSORS(x), TENSORS(own));
  run(COLLECTIVE("all_gather", ), TENSORS(own), TENSORS(y));
  for (int64_t i = 0; i < count; ++i) wrong += to[i] != i % 127 * 2 + 1;
  assert_int_equal(wrong, 0);
}

TEST(collectives_take_more_than_two_to_the_31_elements) {
  if (!getenv("KEEL_TEST_HUGE")) skip_because("it takes 8 GiB of memory; set KEEL_TEST_HUGE=1");
  run_ranks(2, pass_two_to_the_31_elements);
}

static bool is_blocked(keel_queue *queue) {
  keel_facts *facts = NULL;
  assert_ok(keel_queue_facts(queue, &facts));
  const bool blocked = strcmp(text_fact(keep_facts(facts), "state"), "blocked") == 0;
  drop(facts);
  return blocked;
}

RANKS_TEST(an_urgent_collective_that_waits_leaves_the_device_to_other_queues, 2) {
  keel_queue *urgent = new_queue(me.device, ATTRS(int_attr("priority", 100)));
  keel_tensor *x = own_values(me.rank, 5);
  if (me.rank == 1) await_stage(0, 1);
  keel_event *summed = submit(urgent, COLLECTIVE("all_reduce", ), TENSORS(x), TENSORS(x));
  if (me.rank == 0) {
    keel_queue *humble = new_queue(me.device, ATTRS(int_attr("priority", -100)));
    assert_ok(keel_event_wait(submit_fill(humble, zeros(me.device, SHAPE(1 << 18)), 1), PATIENCE));
    assert_status(keel_event_wait(summed, A_MOMENT), KEEL_TIMEOUT);
    assert_soon(is_blocked(urgent));
    reach_stage(1);
  }
  /* Nobody waits for it, so the group's own thread must notice the other rank. */
  assert_soon(keel_event_wait(summed, 0) != KEEL_TIMEOUT);
  assert_each(x, sum_of(2, i));
}

RANKS_TEST(a_collective_that_is_suspended_again_and_again_gives_the_same_result, 3) {
  keel_queue *queue = new_queue(me.device, NONE);
  keel_tensor *x = own_values(me.rank, 1 << 20), *y = me.rank ? x : zeros(me.device, SHAPE(1 << 20));
  keel_event *summed = submit(queue, COLLECTIVE("all_reduce", ), TENSORS(x), TENSORS(y));
  while (keel_event_wait(summed, 50000) == KEEL_TIMEOUT) {
    assert_ok(keel_queue_suspend(queue, PATIENCE));
    assert_ok(keel_queue_resume(queue));
  }
  assert_ok(keel_event_wait(summed, 0));
  assert_each(y, sum_of(3, i));
}

RANKS_TEST(a_group_serves_one_queue_at_a_time_and_a_refusal_changes_nothing, 2) {
  keel_queue *first = new_queue(me.device, ATTRS(int_attr("depth", 3), int_attr("submit_timeout_ns", 0)));
  keel_queue *second = new_queue(me.device, NONE);
  struct gate *gate = hold_queue(first);
  assert_ok(keel_group_barrier(me.group, first, NULL));
  assert_ok(keel_group_barrier(me.group, first, NULL));
  assert_status(keel_group_barrier(me.group, first, NULL), KEEL_WOULD_BLOCK);
  assert_fails(keel_group_barrier(me.group, second, NULL), KEEL_INVALID_STATE, "another queue");
  assert_fails(try_sum(me.group, 1), KEEL_INVALID_STATE, "another queue");
  open_gate(gate);
  assert_ok(keel_queue_synchronize(first, PATIENCE));
  assert_ok(keel_group_barrier(me.group, second, NULL));
  assert_ok(keel_queue_synchronize(second, PATIENCE));
  assert_ok(try_sum(me.group, 1));
}

RANKS_TEST(a_graph_keeps_a_collective_that_only_other_ranks_need, 2) {
  keel_graph *graph = new_graph();
  const keel_value x = add_input(graph, "x", KEEL_F32, "n");
  const keel_value sum = add_node(graph, "all_reduce", NONE, VALUES(x));
  assert_ok(keel_graph_node(graph, "barrier", NONE, NONE, NULL, NONE));
  assert_ok(keel_graph_output(graph, "y", me.rank == 0 ? add_elementwise(graph, "add", sum, x) : x));
  keel_op *op = POISON;
  assert_refused(keel_graph_compile(graph, me.device, NONE, &op), "requires 'group'");

  keel_device *threaded = open_host(2);
  op = compile(graph, threaded, ATTRS(group_attr(me.group)));
  drop(me.group);
  keel_tensor *y = zeros(me.device, SHAPE(100000));
  run(op, TENSORS(own_values(me.rank, 100000)), TENSORS(y));
  assert_each(y, value_of(me.rank, i) + (me.rank == 0 ? sum_of(2, i) : 0));
}

RANKS_TEST(linear_parallel_sums_the_ranks_products_band_by_band, 3) {
  enum { ROWS = 401, DEPTH = 3, WIDTH = 50 };
  keel_device *threaded = open_host(2);
  keel_tensor *x = counting(me.device, SHAPE(ROWS, DEPTH)), *weight = zeros(me.device, SHAPE(WIDTH, DEPTH));
  keel_tensor *y = zeros(me.device, SHAPE(ROWS, WIDTH));
  assert_ok(keel_tensor_fill(weight, me.rank + 1, NULL, NULL));
  keel_op *op = new_op(threaded, "linear_parallel", ATTRS(group_attr(me.group), constant_attr("weight", weight)));
  run(op, TENSORS(x, NULL, counting(me.device, SHAPE(WIDTH))), TENSORS(y));
  /* A row of x adds up to 9·row + 3, and the ranks' weights to 6. */
  assert_each(y, (float)(i - i % WIDTH) / WIDTH * 54 + 18 + (float)(i % WIDTH));
}

RANKS_TEST(parts_of_a_split_are_ordered_by_key_and_fail_apart, 5) {
  keel_group *part = POISON;
  assert_ok(keel_group_split(me.group, me.rank == 4 ? KEEL_NO_COLOR : me.rank % 2, -me.rank, &part));
  if (me.rank == 4) {
    assert_null(part);
  } else {
    int32_t rank = -1;
    assert_ok(keel_group_rank(keep_group(part), &rank));
    assert_int_equal(rank, me.rank < 2 ? 1 : 0);
    if (me.rank == 1) assert_ok(keel_group_abort(part, NULL));
    assert_status(try_sum(part, 5000), me.rank % 2 ? KEEL_PEER_LOST : KEEL_OK);
  }
  assert_ok(keel_group_split_by_machine(me.group, &part));
  drop(me.group);
  assert_ok(try_sum(keep_group(part), 7));
}
