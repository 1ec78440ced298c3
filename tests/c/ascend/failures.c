/* A CANN that lacks a symbol, or whose call fails, for each that the driver has. */
#include "ascend.h"

#define ENTRY(Result, name, parameters, need) {#name, need},
static const struct {
  const char *name, *need;
} calls[] = {CANN_ACL_CALLS(ENTRY) CANN_RT_CALLS(ENTRY) CANN_PROFILER_CALLS(ENTRY)};

/* Goes through most of the driver. It stops at the first failure, and success means that the result is right. */
static keel_status use_the_driver(void) {
  keel_device *device = NULL, *peer = NULL;
  keel_queue *queue = NULL, *adopted = NULL;
  keel_tensor *tensor = NULL, *column = NULL;
  keel_trace *trace = NULL;
  keel_facts *facts = NULL;
  float values[6] = {1, 2, 3, 4, 5, 6};
  int32_t can = 0;
  keel_status status = keel_device_open("ascend:0", NONE, &device);
  TRY(keel_device_open("ascend:1", NONE, &peer));
  TRY(keel_device_facts(device, &facts));
  TRY(keel_device_can_access_peer(device, peer, &can));
  if (can) TRY(keel_device_enable_peer(device, peer));
  TRY(keel_trace_create(ATTRS(int_attr("capacity", 65536)), &trace));
  TRY(keel_trace_warm_up(trace));
  TRY(keel_trace_start(trace));
  TRY(keel_mark("mark"));
  TRY(keel_queue_create(device, NONE, &queue));
  TRY(keel_tensor_create(device, KEEL_F32, SHAPE(3, 2), NONE, &tensor));
  TRY(keel_tensor_slice(tensor, 1, 1, 2, 1, &column));
  TRY(keel_tensor_write(tensor, values, sizeof values));
  cann_double_hold(1); /* So that the second has to wait for the first. */
  TRY(keel_tensor_fill(column, 8, queue, NULL));
  TRY(keel_tensor_fill(column, 9, queue, NULL));
  if (!status) keel_queue_flush(queue, 10 * A_MOMENT);
  cann_double_hold(0);
  TRY(keel_queue_synchronize(queue, PATIENCE));
  TRY(keel_queue_adopt(device, NULL, NONE, &adopted));
  TRY(keel_tensor_fill(column, 9, adopted, NULL));
  TRY(keel_queue_synchronize(adopted, PATIENCE));
  TRY(keel_tensor_read(column, values, 3 * sizeof *values));
  const char *message = case_text("%s", keel_last_error());
  if (status && !strstr(message, "CANN") && !strstr(message, "libascendcl"))
    fail_with("no cause is given: %s", message);
  if (!status) assert_memory_equal(values, ((float[]){9, 9, 9}), 3 * sizeof *values);
  if (trace) keel_trace_stop(trace);
  keel_trace_release(trace);
  keel_facts_release(facts);
  keel_tensor_release(column);
  keel_tensor_release(tensor);
  keel_queue_release(queue);
  keel_queue_release(adopted);
  if (device) assert_ok(keel_device_close(device, PATIENCE));
  keel_device_release(device);
  keel_device_release(peer);
  return status;
}

TEST(a_missing_symbol_loses_the_driver_or_its_own_feature_alone) {
  set_setting("KEEL_ASCEND_PROFILE", temporary_folder());
  for (size_t i = 0; i < COUNT(calls); ++i) {
    void *scope = open_scope();
    omit(calls[i].name);
    keel_facts *driver = driver_facts("ascend");
    const bool is_required = strcmp(calls[i].need, CANN_REQUIRED) == 0;
    if (is_required && strncmp(calls[i].name, "aclprof", 7) != 0) {
      assert_contains(text_fact(driver, "reason"), calls[i].name);
    } else {
      const keel_attr *entries = NULL;
      size_t count = 0;
      keel_facts *missing = nested_facts(driver, "missing_features");
      assert_ok(keel_facts_entries(missing, &entries, &count));
      assert_int_equal(count, *calls[i].need ? 1 : 0);
      if (count) assert_contains(text_fact(missing, is_required ? "profiler" : calls[i].need), calls[i].name);
      if (is_required) set_setting("KEEL_ASCEND_PROFILE", NULL);
      assert_ok(use_the_driver());
    }
    close_scope(scope);
  }
}

TEST(sharing_is_lost_only_with_both_of_its_families) {
  omit("aclrtIpcMemClose,rtIpcOpenMemory");
  assert_contains(text_fact(nested_facts(driver_facts("ascend"), "missing_features"), "sharing"), "rtIpcOpenMemory");
  keel_tensor *tensor = NULL;
  assert_fails(keel_tensor_create(open_npu(0), KEEL_F32, SHAPE(1), ATTRS(int_attr("shareable", 1)), &tensor),
               KEEL_UNSUPPORTED, "aclrtIpcMemClose");
  assert_ok(use_the_driver());
}

/* Nothing can be done about these. */
static bool gives_back(const char *name) {
  return strstr(name, "Free") || strstr(name, "Destroy") || strstr(name, "Reset") || strstr(name, "Stop") ||
         strstr(name, "Finalize");
}

/* The case's end checks that no rule was broken on the way, and that nothing was leaked. */
TEST(a_failing_call_is_reported_or_survived_and_leaves_the_driver_usable) {
  set_setting("KEEL_ASCEND_PROFILE", temporary_folder());
  int reported = 0;
  for (size_t i = 0; i < COUNT(calls); ++i) {
    const char *name = calls[i].name;
    for (int turn = 0; turn < failing_turns() && !gives_back(name); ++turn) {
      void *scope = open_scope();
      reload_library();
      const int64_t before = cann_double_calls(name), rejections = cann_double_rejections();
      cann_double_fail(name, ACL_ERROR_RT_DRV_INTERNAL_ERROR, turn, 1);
      const keel_status status = use_the_driver();
      cann_double_fail(name, 0, 0, 0);
      const bool was_failed = cann_double_calls(name) - before > turn;
      if (cann_double_rejections() != rejections) fail_with("after %s failed: %s", name, cann_double_last_rejection());
      assert_true(was_failed || status == KEEL_OK);
      reported += status != KEEL_OK;
      close_scope(scope);
      if (!was_failed) break;
    }
  }
  assert_true(reported >= 10);
  load_library();
  assert_ok(use_the_driver());
}

TEST(a_full_device_is_out_of_memory) {
  keel_tensor *tensor = NULL;
  assert_fails(keel_tensor_create(open_npu(0), KEEL_U8, SHAPE(INT64_C(33) << 30), NONE, &tensor), KEEL_OUT_OF_MEMORY,
               "aclrtMalloc");
}

static int open_in_a_child(void *unused) {
  (void)unused;
  keel_device *device = NULL;
  return keel_device_open("ascend:0", NONE, &device) == KEEL_UNAVAILABLE && strstr(keel_last_error(), "forked") ? 0 : 1;
}

TEST(a_forked_child_is_told_that_cann_does_not_survive) {
  drop(open_npu(0));
  assert_int_equal(in_child(open_in_a_child, NULL), 0);
}

struct latecomer {
  keel_device *device;
  int64_t allocations;
};

/* Asks for a block of a workspace's size while the streams are held, and counts how often CANN had to supply it. */
static void *allocate_and_let_go(void *argument) {
  struct latecomer *late = argument;
  usleep(50000);
  const int64_t before = cann_double_calls("aclrtMalloc");
  keel_tensor *tensor = NULL;
  keel_tensor_create(late->device, KEEL_U8, SHAPE(1 << 16), NONE, &tensor);
  late->allocations = cann_double_calls("aclrtMalloc") - before;
  cann_double_hold(0);
  keel_tensor_release(tensor);
  return NULL;
}

TEST(a_queue_keeps_its_workspace_until_work_that_could_not_be_waited_for_has_ended) {
  keel_device *device = open_npu(0);
  keel_queue *queue = new_queue(device, NONE);
  keel_op *product = new_op(device, "matmul", NONE);
  keel_tensor *x = counting(device, SHAPE(2, 2)), *y = zeros(device, SHAPE(2, 2));
  assert_ok(keel_op_run(product, TENSORS(x, x), TENSORS(y), queue, NULL));
  assert_ok(keel_queue_synchronize(queue, PATIENCE));

  /* The launch gets onto the device, and no wait for it does. */
  hold_streams();
  cann_double_fail("aclrtGetCurrentContext", ACL_ERROR_RT_DRV_INTERNAL_ERROR, 0, -1);
  cann_double_fail("aclrtSetCurrentContext", ACL_ERROR_RT_DRV_INTERNAL_ERROR, 1, -1);
  const keel_status submitted = keel_op_run(product, TENSORS(x, x), TENSORS(y), queue, NULL);
  const keel_status waited = keel_queue_synchronize(queue, PATIENCE);
  cann_double_fail("aclrtGetCurrentContext", 0, 0, 0);
  cann_double_fail("aclrtSetCurrentContext", 0, 0, 0);
  assert_ok(submitted);
  assert_status(waited, KEEL_DEVICE_ERROR);

  struct latecomer late = {device, 0};
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, NULL, allocate_and_let_go, &late), 0);
  drop(queue);
  pthread_join(thread, NULL);
  assert_int_equal(late.allocations, 1);
}

TEST(a_command_does_not_end_before_its_work_because_a_wait_did_not_reach_the_device) {
  keel_device *device = open_npu(0);
  keel_queue *queue = new_queue(device, NONE);
  keel_tensor *x = counting(device, SHAPE(2)), *y = zeros(open_host(1), SHAPE(2));
  hold_streams();
  cann_double_fail("aclrtGetCurrentContext", ACL_ERROR_RT_DRV_INTERNAL_ERROR, 0, -1);
  cann_double_fail("aclrtSetCurrentContext", ACL_ERROR_RT_DRV_INTERNAL_ERROR, 1, 2);
  const int64_t third = cann_double_calls("aclrtSetCurrentContext") + 3;
  keel_event *copied = submit_copy(queue, y, x);
  keel_status early = KEEL_TIMEOUT;
  while (early == KEEL_TIMEOUT && cann_double_calls("aclrtSetCurrentContext") <= third) {
    early = keel_event_wait(copied, A_MOMENT);
  }
  cann_double_fail("aclrtGetCurrentContext", 0, 0, 0);
  let_streams_go();
  assert_status(early, KEEL_TIMEOUT);
  assert_ok(keel_event_wait(copied, PATIENCE));
  assert_floats(y, contents(x), 2);
}

TEST(a_command_does_not_end_before_its_work_for_want_of_an_event) {
  keel_device *device = open_npu(0);
  keel_queue *adopted = NULL;
  assert_ok(keel_queue_adopt(device, NULL, NONE, &adopted));
  keep_queue(adopted);
  keel_tensor *x = counting(device, SHAPE(2)), *y = zeros(open_host(1), SHAPE(2));
  hold_streams();
  cann_double_fail("aclrtRecordEvent", ACL_ERROR_RT_DRV_INTERNAL_ERROR, 0, -1);
  keel_event *copied = submit_copy(adopted, y, x);
  const keel_status early = keel_event_wait(copied, 20 * A_MOMENT);
  let_streams_go();
  const keel_status late = keel_event_wait(copied, PATIENCE);
  cann_double_fail("aclrtRecordEvent", 0, 0, 0);
  assert_status(early, KEEL_TIMEOUT);
  assert_status(late, KEEL_DEVICE_ERROR);
}
