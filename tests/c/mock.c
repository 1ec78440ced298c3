/* How Keel treats an asynchronous device with memory of its own, and one that fails. The device is a test double. */
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include "../plugin/runtime/mockrt.h"
#include "support/support.h"

/* A case reaches the vendor's runtime behind Keel's back, as a program that uses both does. */
static void *runtime;
#define RUNTIME(name, ...) \
  assert_int_equal(((__typeof__(&mockrt_##name))dlsym(runtime, "mockrt_" #name))(__VA_ARGS__), MOCKRT_OK)

static mockrt_usage usage(void) {
  mockrt_usage now;
  RUNTIME(set_device, 0);
  RUNTIME(get_usage, &now);
  return now;
}

static void check_nothing_is_left(void *unused) {
  (void)unused;
  assert_int_equal(usage().bytes, 0);
  assert_int_equal(usage().streams, 0);
  assert_int_equal(usage().fences, 0);
}

static void set_stalled(void *stalled) {
  RUNTIME(set_device, 0);
  RUNTIME(stall, stalled != NULL);
}

static void stall(void) {
  set_stalled(&runtime);
  defer(set_stalled, NULL);
}

static void set_peer(bool present) {
  RUNTIME(set_device, 0);
  RUNTIME(peer_set, present);
}

static void set_up(void) {
  if (!runtime) runtime = dlopen(PLUGIN_FOLDER "/libmockrt.so", RTLD_NOW);
  assert_non_null(runtime);
  set_peer(false);
  defer(check_nothing_is_left, NULL);
}

int main(void) {
  setenv("KEEL_PLUGIN_PATH", PLUGIN_FOLDER, true);
  return run_cases(set_up);
}

static keel_device *open_mock(const char *option, int64_t value) {
  return option ? open_device("mock:0", ATTRS(int_attr(option, value))) : open_device("mock:0", NONE);
}

TEST(the_host_cannot_address_the_devices_memory) {
  keel_device *mock = open_mock(NULL, 0);
  assert_int_equal(int_fact(device_facts(mock), "host_memory"), 0);
  /* The kernel reports what would be a fault in this process. */
  const int file = open(write_file(temporary_folder(), "stolen", "", 0), O_WRONLY);
  if (file < 0) fail_with("cannot open the file");
  const ssize_t written = write(file, describe(zeros(mock, SHAPE(1))).memory, 1);
  close(file);
  assert_int_equal(written, -1);
}

TEST(what_the_device_cannot_do_is_refused_with_the_drivers_reason) {
  keel_device *mock = open_mock(NULL, 0);
  keel_op *op = POISON;
  assert_fails(keel_op_create(mock, "softmax", NONE, &op), KEEL_UNSUPPORTED, "no kernel for softmax");
  assert_null(op);
  assert_fails(keel_op_create(mock, "gather", ATTRS(int_attr("axis", 1)), &op), KEEL_UNSUPPORTED, "axis");

  keel_graph *graph = new_graph();
  assert_ok(
      keel_graph_output(graph, "y", add_node(graph, "softmax", NONE, VALUES(add_input(graph, "x", KEEL_F32, "n")))));
  assert_fails(keel_graph_compile(graph, mock, NONE, &op), KEEL_UNSUPPORTED, "no kernel for softmax");
}

TEST(a_port_that_the_driver_does_not_know_matters_only_when_it_is_given) {
  keel_device *mock = open_mock(NULL, 0);
  keel_op *op = new_op(mock, "linear", NONE);
  keel_tensor *x = counting(mock, SHAPE(1, 2)), *y = zeros(mock, SHAPE(1, 1));
  run(op, TENSORS(x, x), TENSORS(y));
  assert_floats(y, FLOATS(1));
  keel_tensor *codes = converted(x, KEEL_I8), *scale = zeros(mock, SHAPE(1, 1));
  assert_fails(keel_op_run(op, TENSORS(x, codes, NULL, NULL, scale), TENSORS(y), NULL, NULL), KEEL_UNSUPPORTED,
               "weight_scale");
}

TEST(tensors_and_queues_of_another_processor_are_refused) {
  keel_device *mock = open_mock(NULL, 0), *second = open_device("mock:1", NONE), *host = open_host(1);
  keel_op *op = compile(increments(1), mock, NONE);
  keel_tensor *x = zeros(mock, SHAPE(1)), *y = zeros(mock, SHAPE(1));
  keel_tensor *on_second = zeros(second, SHAPE(1)), *on_host = zeros(host, SHAPE(1));
  assert_refused(keel_op_run(op, TENSORS(on_host), TENSORS(y), NULL, NULL), "host");
  assert_refused(keel_op_run(op, TENSORS(x), TENSORS(on_second), NULL, NULL), "mock:1");
  assert_refused(keel_op_run(op, TENSORS(x), TENSORS(y), new_queue(second, NONE), NULL), "queue");
  assert_refused(keel_op_run(compile(increments(1), host, NONE), TENSORS(x), TENSORS(on_host), NULL, NULL), "mock:0");
  assert_fails(keel_tensor_copy(on_second, x, NULL, NULL), KEEL_UNSUPPORTED, "mock:1");
  assert_refused(keel_tensor_copy(on_host, x, new_queue(host, NONE), NULL), "queue");
  assert_refused(keel_tensor_fill(x, 1, new_queue(host, NONE), NULL), "queue");
  assert_refused(keel_op_create(mock, "rms_norm", ATTRS(constant_attr("weight", on_second)), &op), "mock:1");
  const char *path = write_file(temporary_folder(), "weights", "1234", 4);
  assert_fails(keel_tensor_map(mock, path, 0, KEEL_U8, SHAPE(4), &x), KEEL_UNSUPPORTED, "device");
}

static void free_on_device(void *address) { ((__typeof__(&mockrt_free))dlsym(runtime, "mockrt_free"))(address); }

TEST(memory_from_the_vendors_own_allocator_can_be_wrapped) {
  keel_device *mock = open_mock(NULL, 0);
  keel_tensor_desc desc = {.size = sizeof desc, .dtype = KEEL_F32, .rank = 1, .shape = (int64_t[]){2}, .offset = 8};
  RUNTIME(malloc, &desc.memory, 16);
  keel_tensor *wrapped = NULL;
  assert_ok(keel_tensor_wrap(mock, &desc, free_on_device, desc.memory, &wrapped));
  assert_ok(keel_tensor_fill(keep_tensor(wrapped), 3, NULL, NULL));
  assert_floats(wrapped, FLOATS(3, 3));
}

TEST(a_command_ends_at_its_fence_and_not_at_its_launch) {
  keel_device *mock = open_mock(NULL, 0);
  keel_queue *queue = new_queue(mock, NONE);
  keel_tensor *x = zeros(mock, SHAPE(1));
  stall();
  keel_event *filled = submit_fill(queue, x, 1);
  struct witness *behind = submit_witness(queue, KEEL_OK);
  assert_status(keel_event_wait(filled, A_MOMENT), KEEL_TIMEOUT);
  assert_status(keel_queue_synchronize(queue, A_MOMENT), KEEL_TIMEOUT);
  assert_int_equal(behind->calls, 0);
  set_stalled(NULL);
  assert_ok(keel_event_wait(behind->event, PATIENCE));
  assert_floats(x, FLOATS(1));
}

static void await_launch(keel_event *event) {
  for (int64_t waited = 0; usage().fences == 0 && waited < PATIENCE; waited += A_MOMENT) {
    assert_status(keel_event_wait(event, A_MOMENT), KEEL_TIMEOUT);
  }
  assert_int_not_equal(usage().fences, 0);
}

TEST(nothing_that_a_stream_holds_is_freed_by_release_cancel_or_close) {
  keel_device *mock = open_mock(NULL, 0);
  keel_queue *queue = new_queue(mock, NONE);
  keel_op *op = compile(increments(3), mock, NONE);
  keel_tensor *x = zeros(mock, SHAPE(100)), *y = zeros(mock, SHAPE(100));
  stall();
  keel_event *event = submit(queue, op, TENSORS(x), TENSORS(y));
  await_launch(event);
  const int64_t held = usage().bytes;

  assert_status(keel_queue_suspend(queue, A_MOMENT), KEEL_TIMEOUT);
  assert_ok(keel_event_cancel(event));
  void *handles[] = {x, y, op, queue};
  for (size_t i = 0; i < COUNT(handles); ++i) drop(handles[i]);
  assert_status(keel_device_close(mock, A_MOMENT), KEEL_TIMEOUT);
  assert_int_equal(usage().bytes, held);

  set_stalled(NULL);
  assert_ok(keel_device_close(mock, PATIENCE));
  const keel_status status = keel_event_wait(event, 0);
  assert_true(status == KEEL_OK || status == KEEL_CANCELLED);
}

TEST(a_stalled_device_does_not_hold_up_another) {
  keel_device *mock = open_mock(NULL, 0), *second = open_device("mock:1", NONE);
  keel_tensor *x = zeros(mock, SHAPE(1));
  keel_queue *queue = new_queue(mock, NONE);
  stall();
  await_launch(submit_fill(queue, x, 1));
  assert_ok(keel_event_wait(submit_fill(new_queue(second, NONE), zeros(second, SHAPE(1)), 1), PATIENCE));
}

TEST(a_command_that_yields_goes_on_from_its_cursor) {
  keel_device *mock = open_mock("slice", 1);
  keel_queue *queue = new_queue(mock, NONE);
  keel_tensor *y = zeros(mock, SHAPE(2));
  const int64_t before = usage().kernels;
  assert_ok(keel_event_wait(
      submit(queue, compile(increments(5), mock, NONE), TENSORS(counting(mock, SHAPE(2))), TENSORS(y)), PATIENCE));
  assert_floats(y, FLOATS(5, 6));
  assert_int_equal(usage().kernels - before, 5);
}

TEST(a_command_can_be_suspended_between_its_slices) {
  enum { LENGTH = 200 };
  keel_device *mock = open_mock("slice", 1);
  keel_queue *queue = new_queue(mock, NONE);
  keel_op *chain = compile(increments(LENGTH), mock, NONE);
  keel_tensor *x = zeros(mock, SHAPE(1)), *y = zeros(mock, SHAPE(1));
  const int64_t before = usage().kernels;
  stall();
  keel_event *finished = submit(queue, chain, TENSORS(x), TENSORS(y));
  await_launch(finished);
  assert_status(keel_queue_suspend(queue, 0), KEEL_TIMEOUT);
  set_stalled(NULL);
  assert_ok(keel_queue_suspend(queue, PATIENCE));
  assert_in_range(usage().kernels - before, 1, LENGTH - 1);

  /* The same operator runs elsewhere meanwhile, and must not disturb the values that are half made. */
  run(chain, TENSORS(f32_vector(mock, FLOATS(1000))), TENSORS(zeros(mock, SHAPE(1))));
  assert_ok(keel_queue_resume(queue));
  assert_ok(keel_event_wait(finished, PATIENCE));
  assert_floats(y, FLOATS(LENGTH));
}

TEST(a_blocked_command_leaves_the_device_to_others_until_it_is_woken) {
  keel_device *waiting = open_mock("await_peer", 1), *busy = open_mock(NULL, 0);
  keel_tensor *x = zeros(busy, SHAPE(1)), *y = zeros(busy, SHAPE(1));
  keel_event *blocked = submit(new_queue(waiting, ATTRS(int_attr("priority", 1))),
                               compile(increments(1), waiting, NONE), TENSORS(x), TENSORS(y));
  assert_status(keel_event_wait(blocked, A_MOMENT), KEEL_TIMEOUT);
  assert_ok(keel_event_wait(submit_fill(new_queue(busy, NONE), x, 5), PATIENCE));
  assert_status(keel_event_wait(blocked, 0), KEEL_TIMEOUT);
  set_peer(true);
  assert_ok(keel_event_wait(blocked, PATIENCE));
  assert_floats(y, FLOATS(6));
}

TEST(a_blocked_command_can_be_cancelled_or_closed_without_a_wake) {
  keel_device *mock = open_mock("await_peer", 1);
  keel_queue *queue = new_queue(mock, NONE);
  keel_tensor *x = zeros(mock, SHAPE(1));
  keel_event *first = submit_fill(queue, x, 1), *second = submit_fill(queue, x, 2);
  assert_status(keel_event_wait(first, A_MOMENT), KEEL_TIMEOUT);
  assert_ok(keel_event_cancel(first));
  assert_status(keel_event_wait(first, PATIENCE), KEEL_CANCELLED);
  assert_status(keel_event_wait(second, A_MOMENT), KEEL_TIMEOUT);
  assert_ok(keel_device_close(mock, PATIENCE));
  assert_status(keel_event_wait(second, 0), KEEL_CANCELLED);
}

TEST(a_command_whose_fence_cannot_be_recorded_still_waits_for_its_stream) {
  keel_device *mock = open_mock("fail_fence_record", 1);
  keel_queue *queue = new_queue(mock, NONE);
  keel_tensor *x = new_tensor(mock, KEEL_F32, SHAPE(1));
  stall();
  keel_event *filled = submit_fill(queue, x, 1);
  assert_status(keel_event_wait(filled, 10 * A_MOMENT), KEEL_TIMEOUT);
  set_stalled(NULL);
  assert_fails(keel_event_wait(filled, PATIENCE), KEEL_DEVICE_ERROR, "injected fault");
}

/* Uses each kind of driver call, stops at the first failure, and releases everything. */
static keel_status attempt_a_job(keel_device *mock, keel_graph *graph, keel_tensor *on_host, float result[2]) {
  keel_queue *queue = NULL;
  keel_op *op = NULL;
  keel_tensor *x = NULL, *y = NULL;
  keel_status status = keel_queue_create(mock, NONE, &queue);
  if (!status) status = keel_graph_compile(graph, mock, NONE, &op);
  if (!status) status = keel_tensor_create(mock, KEEL_F32, SHAPE(2), NONE, &x);
  if (!status) status = keel_tensor_create(mock, KEEL_F32, SHAPE(2), NONE, &y);
  if (!status) status = keel_tensor_copy(x, on_host, queue, NULL);
  if (!status) status = keel_op_run(op, TENSORS(x), TENSORS(y), queue, NULL);
  if (!status) status = keel_queue_synchronize(queue, PATIENCE);
  if (!status) status = keel_tensor_read(y, result, 2 * sizeof *result);
  keel_tensor_release(x);
  keel_tensor_release(y);
  keel_op_release(op);
  keel_queue_release(queue);
  return status;
}

/* Fails the first such operation of the job, then the second, and so on, until the job has none left to fail. */
static void fail_each_in_turn(const char *fault, keel_status expected, int64_t at_least) {
  keel_tensor *on_host = f32_vector(open_host(1), FLOATS(3, -3));
  keel_graph *graph = new_graph();
  const keel_value x = add_input(graph, "x", KEEL_F32, "2"), weight = add_constant(graph, on_host);
  const keel_value normed = add_node(graph, "rms_norm", ATTRS(real_attr("epsilon", 27)), VALUES(x, weight));
  assert_ok(keel_graph_output(graph, "y", add_elementwise(graph, "add", normed, x)));

  for (int64_t nth = 1;; ++nth) {
    printf("%s=%d\n", fault, (int)nth);
    keel_device *mock = open_mock(fault, nth);
    float result[2] = {0};
    const keel_status status = attempt_a_job(mock, graph, on_host, result);
    if (status) {
      assert_fails(status, expected, "injected fault");
      assert_ok(attempt_a_job(mock, graph, on_host, result));
    }
    assert_true(result[0] == 4.5F && result[1] == -1.5F);
    drop(mock);
    check_nothing_is_left(NULL);
    if (status) continue;
    assert_true(nth > at_least);
    return;
  }
}

TEST(any_allocation_may_fail) { fail_each_in_turn("fail_allocation", KEEL_OUT_OF_MEMORY, 4); }

TEST(any_stream_may_fail_to_start) { fail_each_in_turn("fail_stream", KEEL_DEVICE_ERROR, 1); }

TEST(any_launch_may_fail) { fail_each_in_turn("fail_launch", KEEL_DEVICE_ERROR, 2); }

TEST(any_fence_may_report_a_fault) { fail_each_in_turn("fail_fence", KEEL_DEVICE_ERROR, 4); }

TEST(any_fence_may_fail_to_be_recorded) { fail_each_in_turn("fail_fence_record", KEEL_DEVICE_ERROR, 4); }
