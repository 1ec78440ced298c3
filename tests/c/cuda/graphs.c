/* Launches that repeat, and so are replayed as CUDA graphs. */
#include "cuda_suite.h"

enum { STEPS = 4, MOST_RECORDINGS = 64 };

static keel_op *chain(keel_device *device) { return compile(increments(STEPS), device, ATTRS(int_attr("fuse", 0))); }

/* Gives whether it was replayed. The input changes at each call. */
static bool run_and_check(keel_op *op, keel_queue *queue, keel_tensor *x, keel_tensor *y) {
  static float value = 0;
  const int64_t before = cuda_double_calls("cuGraphLaunch");
  ++value;
  assert_ok(keel_tensor_write(x, &value, sizeof value));
  assert_ok(keel_event_wait(submit(queue, op, TENSORS(x), TENSORS(y)), PATIENCE));
  assert_floats(y, FLOATS(value + STEPS));
  return cuda_double_calls("cuGraphLaunch") > before;
}

TEST(a_launch_is_replayed_from_its_second_time_with_the_same_memory_and_queue) {
  use_device(0);
  keel_device *device = open_gpu(0);
  keel_op *op = chain(device);
  keel_queue *const queues[] = {new_queue(device, NONE), adopt(device, vendor_stream(-1)), adopt(device, NULL)};
  keel_tensor *x = zeros(device, SHAPE(1)), *y = zeros(device, SHAPE(1)), *other = zeros(device, SHAPE(1));
  const int64_t captures = cuda_double_calls("cuStreamBeginCapture_v2");
  for (size_t i = 0; i < COUNT(queues); ++i) {
    assert_false(run_and_check(op, queues[i], x, y));
    assert_true(run_and_check(op, queues[i], x, y));
    assert_false(run_and_check(op, queues[i], x, other));
    assert_true(run_and_check(op, queues[i], x, y));
  }
  assert_int_equal(cuda_double_live("ready graph"), COUNT(queues));
  assert_int_equal(cuda_double_calls("cuStreamBeginCapture_v2"), captures); /* One would fail others' waits. */
}

TEST(a_plan_keeps_few_recordings_and_does_not_churn_them) {
  enum { PLACES = MOST_RECORDINGS + 6 };
  keel_device *device = open_gpu(0);
  keel_op *op = chain(device);
  keel_queue *queue = new_queue(device, NONE);
  keel_tensor *x = zeros(device, SHAPE(1)), *ys = zeros(device, SHAPE(PLACES));
  const int64_t before = cuda_double_calls("cuGraphInstantiateWithFlags");
  for (int turn = 0; turn < 3 * PLACES; ++turn)
    submit(queue, op, TENSORS(x), TENSORS(slice(ys, 0, turn % PLACES, turn % PLACES + 1, 1)));
  assert_ok(keel_queue_synchronize(queue, PATIENCE));
  assert_int_equal(cuda_double_calls("cuGraphInstantiateWithFlags") - before, MOST_RECORDINGS);

  /* One that keeps coming takes the place of one that has stopped. */
  keel_tensor *y = zeros(device, SHAPE(1));
  for (int turn = 0; turn < 16 * MOST_RECORDINGS; ++turn)
    assert_ok(keel_op_run(op, TENSORS(x), TENSORS(y), queue, NULL));
  assert_ok(keel_queue_synchronize(queue, PATIENCE));
  assert_true(run_and_check(op, queue, x, y));
  assert_int_equal(cuda_double_live("ready graph"), MOST_RECORDINGS);
}

TEST(a_launch_that_cannot_be_recorded_still_runs_and_is_not_tried_again) {
  keel_device *device = open_gpu(0);
  keel_op *op = chain(device);
  keel_queue *queue = new_queue(device, NONE);
  keel_tensor *x = zeros(device, SHAPE(1)), *y = zeros(device, SHAPE(1));
  fail_call("cuGraphInstantiateWithFlags", CUDA_ERROR_OUT_OF_MEMORY, 0, 1);
  for (int turn = 0; turn < 4; ++turn) assert_false(run_and_check(op, queue, x, y));
}

TEST(a_bad_index_in_a_replayed_launch_fails_that_command_alone) {
  keel_device *device = open_gpu(0);
  keel_graph *graph = new_graph();
  keel_value value = add_input(graph, "x", KEEL_F32, "2");
  const keel_value indices = add_input(graph, "indices", KEEL_I64, "2");
  for (int step = 0; step < 3; ++step) value = add_node(graph, "gather", NONE, VALUES(value, indices));
  assert_ok(keel_graph_output(graph, "y", value));
  keel_op *op = compile(graph, device, NONE);
  keel_tensor *x = counting(device, SHAPE(2)), *y = zeros(device, SHAPE(2)), *picks = i64_vector(device, INTS(0, 0));
  const int64_t before = cuda_double_calls("cuGraphLaunch");
  for (int turn = 0; turn < 5; ++turn) {
    const int64_t chosen[] = {1, turn == 3 ? 77 : 0};
    assert_ok(keel_tensor_write(picks, chosen, sizeof chosen));
    const keel_status status = keel_op_run(op, TENSORS(x, picks), TENSORS(y), NULL, NULL);
    assert_fails(status, turn == 3 ? KEEL_OUT_OF_RANGE : KEEL_OK, turn == 3 ? "77" : "");
  }
  assert_floats(y, FLOATS(1, 0));
  assert_in_range(cuda_double_calls("cuGraphLaunch") - before, 3, 4);
}
