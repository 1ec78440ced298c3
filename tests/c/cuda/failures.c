/* A CUDA that is absent, too old, full or lost, or whose calls fail. */
#include "cuda_suite.h"

/* Makes the call unless `status` already holds a failure. */
#define UNLESS_FAILED(call) (status = status ? status : (call))

/* Goes through most of the driver. It stops at the first failure, and success means that the result is right. */
static keel_status use_the_driver(keel_graph *graph) {
  keel_device *device = NULL;
  keel_queue *queue = NULL;
  keel_tensor *x = NULL, *y = NULL;
  keel_op *op = NULL;
  keel_facts *facts = NULL;
  float values[] = {1, 2};
  keel_status status = keel_device_open("cuda:0", NONE, &device);
  UNLESS_FAILED(keel_device_facts(device, &facts));
  UNLESS_FAILED(keel_queue_adopt(device, NULL, NONE, &queue));
  UNLESS_FAILED(keel_tensor_create(device, KEEL_F32, SHAPE(2), NONE, &x));
  UNLESS_FAILED(keel_tensor_create(device, KEEL_F32, SHAPE(2), NONE, &y));
  UNLESS_FAILED(keel_tensor_write(x, values, sizeof values));
  UNLESS_FAILED(keel_graph_compile(graph, device, ATTRS(int_attr("fuse", 0)), &op));
  for (int turn = 0; turn < 3; ++turn) UNLESS_FAILED(keel_op_run(op, TENSORS(x), TENSORS(y), queue, NULL));
  UNLESS_FAILED(keel_queue_synchronize(queue, PATIENCE));
  UNLESS_FAILED(keel_tensor_read(y, values, sizeof values));
  if (status) assert_contains(keel_last_error(), "CUDA's ");
  if (!status) assert_memory_equal(values, ((float[]){4, 5}), sizeof values);
  keel_facts_release(facts);
  keel_op_release(op);
  keel_tensor_release(x);
  keel_tensor_release(y);
  keel_queue_release(queue);
  if (device) assert_ok(keel_device_close(device, PATIENCE));
  keel_device_release(device);
  return status;
}

/* Nothing can be done if undoing fails, and a push fails only for a context that is gone, with all of its work. */
static bool is_beyond_help(const char *name) {
  static const char *const parts[] = {"Free", "Destroy", "Unload", "Release", "Push", "Pop", "Exchange", "EndCapture"};
  for (size_t i = 0; i < COUNT(parts); ++i) {
    if (strstr(name, parts[i])) return true;
  }
  return false;
}

#define NAME(Result, name, parameters, need) #name,

/* The case's end checks that no rule was broken on the way, and that nothing was leaked. */
TEST(a_failing_call_is_reported_or_survived_and_leaves_the_driver_usable) {
  static const char *const names[] = {CUDA_DRIVER_CALLS(NAME)};
  const char *const setting = getenv("KEEL_TEST_FAILURES");
  const int64_t turns = setting ? atoll(setting) : 4;
  keel_graph *graph = increments(3);
  assert_ok(use_the_driver(graph));
  int reported = 0;
  for (size_t i = 0; i < COUNT(names); ++i) {
    for (int turn = 0; turn < turns && !is_beyond_help(names[i]); ++turn) {
      const int64_t before = cuda_double_calls(names[i]), rejections = cuda_double_rejections();
      void *scope = open_scope();
      fail_call(names[i], CUDA_ERROR_UNKNOWN, turn, 1);
      const keel_status status = use_the_driver(graph);
      close_scope(scope);
      if (cuda_double_rejections() != rejections)
        fail_with("after %s failed: %s", names[i], cuda_double_last_rejection());
      reported += status != KEEL_OK;
      if (cuda_double_calls(names[i]) - before > turn) continue;
      assert_ok(status);
      break;
    }
  }
  assert_true(reported >= 30);
  assert_ok(use_the_driver(graph));
}

static void assert_unavailable(const char *reason) {
  reload_library();
  assert_fails(keel_device_open("cuda:0", NONE, &(keel_device *){NULL}), KEEL_UNAVAILABLE, reason);
  assert_true(is_host(open_device("auto", NONE)));
}

TEST(a_missing_driver_is_explained) {
  set_setting("KEEL_CUDA_PATH", temporary_folder());
  assert_unavailable("libcuda.so.1 was not found");
}

TEST(a_missing_compiler_is_explained) {
  set_setting("KEEL_NVRTC_PATH", temporary_folder());
  assert_unavailable("set KEEL_NVRTC_PATH");
}

TEST(an_old_driver_is_explained) {
  set_setting("CUDA_DOUBLE_VERSION", "11080");
  assert_unavailable("for CUDA 12.0 or later, got that for 11.8");
}

TEST(a_compiler_newer_than_the_driver_is_passed_over) {
  set_setting("CUDA_DOUBLE_VERSION", "12040");
  assert_unavailable("libnvrtc.so.12 was not found");
}

TEST(an_old_gpu_is_explained) {
  set_setting("CUDA_DOUBLE_ARCH", "75");
  assert_unavailable("sm_80 or later, but the newest is sm_75");
}

TEST(with_no_gpu_there_are_no_devices_and_no_compiler_is_loaded) {
  set_setting("KEEL_NVRTC_PATH", temporary_folder());
  fail_call("cuInit", CUDA_ERROR_NO_DEVICE, 0, -1);
  reload_library();
  assert_int_equal(int_fact(driver_facts("cuda"), "available"), 1);
  assert_int_equal(int_fact(driver_facts("cuda"), "devices"), 0);
  assert_true(is_host(open_device("auto", NONE)));
}

TEST(a_failed_build_names_its_kernel_and_can_be_repeated) {
  set_setting("KEEL_KERNEL_CACHE", "off");
  keel_tensor *tensor = zeros(open_gpu(0), SHAPE(2, 2)), *copy = counting(open_host(1), SHAPE(2, 2));
  fail_call("nvrtcCompileProgram", NVRTC_ERROR_COMPILATION, 0, 1);
  assert_fails(keel_tensor_copy(transposed(tensor), copy, NULL, NULL), KEEL_DEVICE_ERROR, "NVRTC_ERROR_COMPILATION");
  assert_contains(keel_last_error(), "building the kernel");
  assert_ok(keel_tensor_copy(transposed(tensor), copy, NULL, NULL));
  assert_floats(tensor, FLOATS(0, 2, 1, 3));
}

TEST(a_full_device_gives_up_what_it_kept_and_then_is_out_of_memory) {
  set_setting("CUDA_DOUBLE_MEMORY", "67108864");
  keel_device *device = open_gpu(0);
  for (int64_t shareable = 0; shareable < 2; ++shareable) {
    keel_tensor *tensor = NULL;
    drop(new_tensor(device, KEEL_U8, SHAPE(1 << 20)));
    assert_int_equal(int_fact(device_facts(device), "cached_bytes"), 1 << 20);
    assert_ok(keel_tensor_create(device, KEEL_U8, SHAPE(64 << 20), ATTRS(int_attr("shareable", shareable)), &tensor));
    keep_tensor(tensor);
    assert_fails(
        keel_tensor_create(device, KEEL_U8, SHAPE(1), ATTRS(int_attr("shareable", shareable)), &(keel_tensor *){NULL}),
        KEEL_OUT_OF_MEMORY, "out of memory");
    drop(tensor);
  }
}

static void restore_device(void *unused) {
  (void)unused;
  cuda_double_lose(0, 0);
}

TEST(a_lost_device_fails_its_commands_and_lets_go_of_their_memory) {
  defer(restore_device, NULL);
  keel_device *device = open_gpu(0);
  keel_queue *queue = new_queue(device, NONE), *other = new_queue(device, NONE);
  keel_tensor *tensor = zeros(device, SHAPE(2));
  fail_call("kernel", CUDA_ERROR_ILLEGAL_ADDRESS, 0, 1);
  assert_fails(keel_event_wait(submit_fill(queue, tensor, 1), PATIENCE), KEEL_DEVICE_ERROR, "illegal memory access");
  assert_fails(keel_event_wait(submit_fill(other, tensor, 1), PATIENCE), KEEL_DEVICE_ERROR, "lost to this process");
  assert_floats(counting(open_gpu(1), SHAPE(2)), FLOATS(0, 1));
}

TEST(each_error_that_needs_a_new_process_says_so) {
  defer(restore_device, NULL);
  keel_tensor *tensor = zeros(open_gpu(0), SHAPE(2));
  const int statuses[] = {CUDA_ERROR_CONTAINED, CUDA_ERROR_TENSOR_MEMORY_LEAK, CUDA_ERROR_MPS_CLIENT_TERMINATED,
                          CUDA_ERROR_EXTERNAL_DEVICE};
  for (size_t i = 0; i < COUNT(statuses); ++i) {
    cuda_double_lose(0, statuses[i]);
    assert_fails(keel_tensor_fill(tensor, 1, NULL, NULL), KEEL_DEVICE_ERROR, "lost to this process");
  }
}

/* A copy that was left open would be delivered by the next command's fence, long after its own event had ended. */
TEST(a_copy_that_can_be_neither_marked_nor_awaited_is_over_when_it_fails) {
  keel_device *device = open_gpu(0);
  keel_queue *queue = new_queue(device, NONE);
  keel_tensor *x = counting(device, SHAPE(2)), *y = zeros(open_host(1), SHAPE(2));
  const int64_t waits = cuda_double_calls("cuCtxSynchronize");
  void *scope = open_scope();
  fail_call("cuEventRecord", CUDA_ERROR_UNKNOWN, 0, -1);
  fail_call("cuStreamSynchronize", CUDA_ERROR_UNKNOWN, 0, -1);
  assert_ok(keel_tensor_copy(y, x, queue, NULL));
  assert_fails(keel_queue_synchronize(queue, PATIENCE), KEEL_DEVICE_ERROR, "cuEventRecord");
  close_scope(scope);
  assert_int_equal(cuda_double_calls("cuCtxSynchronize"), waits + 1);
  assert_ok(keel_tensor_fill(y, 7, NULL, NULL));
  assert_ok(keel_queue_reset(queue));
  assert_ok(keel_event_wait(submit_fill(queue, x, 1), PATIENCE));
  assert_floats(y, FLOATS(7, 7));
}

static int open_in_a_child(void *unused) {
  (void)unused;
  keel_device *device = NULL;
  return keel_device_open("cuda:0", NONE, &device) == KEEL_UNAVAILABLE && strstr(keel_last_error(), "spawn") ? 0 : 1;
}

TEST(a_forked_child_is_told_that_cuda_does_not_survive) {
  drop(open_gpu(0));
  assert_int_equal(in_child(open_in_a_child, NULL), 0);
}
