/* Devices, and living beside another user of CANN. */
#include "ascend.h"

static void free_memory(void *memory) { assert_acl(cann.aclrtFree(memory)); }

static void *vendor_floats(const float *values, size_t count) {
  void *memory = NULL;
  assert_acl(cann.aclrtMalloc(&memory, 4 * count, ACL_MEM_MALLOC_HUGE_FIRST));
  defer(free_memory, memory);
  assert_acl(cann.aclrtMemcpy(memory, 4 * count, values, 4 * count, ACL_MEMCPY_HOST_TO_DEVICE));
  return memory;
}

static void destroy_stream(void *stream) { assert_acl(cann.aclrtDestroyStream(stream)); }

static aclrtStream vendor_stream(void) {
  aclrtStream stream = NULL;
  assert_acl(cann.aclrtCreateStream(&stream));
  defer(destroy_stream, stream);
  return stream;
}

static keel_queue *adopt(keel_device *device, aclrtStream stream) {
  keel_queue *queue = NULL;
  assert_ok(keel_queue_adopt(device, stream, NONE, &queue));
  return keep_queue(queue);
}

/* The second visible device is the double's third, and its physical ids start at 4. */
static void assert_ids_of_the_second_device(void) {
  keel_facts *facts = device_facts(open_npu(1));
  assert_int_equal(int_fact(facts, "user_id"), 1);
  assert_int_equal(int_fact(facts, "logical_id"), 2);
  assert_int_equal(int_fact(facts, "physical_id"), 6);
}

TEST(a_device_gives_its_chip_and_its_three_ids) {
  assert_int_equal(int_fact(driver_facts("ascend"), "devices"), 4);
  assert_ids_of_the_second_device();
  keel_facts *facts = device_facts(open_npu(0));
  assert_string_equal(text_fact(facts, "soc"), "Ascend910B3");
  assert_int_equal(int_fact(facts, "ai_cores"), 20);
  assert_int_equal(int_fact(facts, "total_memory_bytes"), INT64_C(32) << 30);
  assert_false(has_fact(facts, "super_pod_id"));
  keel_device *absent = NULL;
  assert_status(keel_device_open("ascend:4", NONE, &absent), KEEL_NOT_FOUND);
}

TEST(older_calls_give_the_same_ids) {
  omit("aclrtGetLogicDevIdByUserDevId,aclrtGetPhyDevId*");
  assert_ids_of_the_second_device();
  assert_false(has_fact(nested_facts(driver_facts("ascend"), "missing_features"), "physical_id"));
}

TEST(auto_never_picks_a_driver_that_has_not_run_on_hardware) {
  assert_int_equal(int_fact(driver_facts("ascend"), "run_on_hardware"), 0);
  assert_true(is_host(open_device("auto", NONE)));
}

TEST(a_peers_memory_is_usable_once_enabled_and_only_one_way) {
  keel_device *near = open_npu(0), *peer = open_npu(1), *far = open_npu(3);
  int32_t can = -1;
  assert_ok(keel_device_can_access_peer(near, far, &can));
  assert_int_equal(can, 0);
  assert_status(keel_device_enable_peer(near, far), KEEL_UNSUPPORTED);
  assert_ok(keel_device_can_access_peer(near, peer, &can));
  assert_int_equal(can, 1);

  keel_tensor *own = zeros(near, SHAPE(3)), *theirs = counting(peer, SHAPE(3));
  keel_op *negate = new_op(near, "elementwise", ATTRS(text_attr("op", "neg")));
  assert_status(keel_op_run(negate, TENSORS(theirs), TENSORS(own), NULL, NULL), KEEL_INVALID_ARGUMENT);
  assert_ok(keel_device_enable_peer(near, peer));
  run(negate, TENSORS(theirs), TENSORS(own));
  assert_floats(own, FLOATS(0, -1, -2));
  keel_op *back = new_op(peer, "elementwise", ATTRS(text_attr("op", "neg")));
  assert_status(keel_op_run(back, TENSORS(own), TENSORS(theirs), NULL, NULL), KEEL_INVALID_ARGUMENT);
}

static void use_the_first_device(void) {
  void *scope = open_scope();
  keel_device *device = open_npu(0);
  keel_tensor *tensor = counting(device, SHAPE(3));
  assert_ok(keel_event_wait(submit_fill(new_queue(device, NONE), slice(tensor, 0, 0, 1, 1), 7), PATIENCE));
  assert_floats(tensor, FLOATS(7, 1, 2));
  device_facts(device);
  close_scope(scope);
}

TEST(a_thread_keeps_its_current_device_or_its_lack_of_one) {
  int32_t current = -1;
  keel_device *other_user = open_npu(0); /* Or the context's end would hide that the thread had been given it. */
  use_the_first_device();
  assert_int_equal(cann.aclrtGetDevice(&current), ACL_ERROR_RT_CONTEXT_NULL);
  drop(other_user);

  set_device(2);
  use_the_first_device();
  assert_acl(cann.aclrtGetDevice(&current));
  assert_int_equal(current, 2);

  aclrtContext own = NULL, found = NULL;
  assert_acl(cann.aclrtCreateContext(&own, 0));
  use_the_first_device();
  assert_acl(cann.aclrtGetCurrentContext(&found));
  assert_ptr_equal(found, own);
  assert_acl(cann.aclrtDestroyContext(own));
}

TEST(closing_leaves_the_other_users_streams_and_memory_working) {
  set_device(0);
  aclrtStream stream = vendor_stream();
  void *memory = vendor_floats(FLOATS(1, 2));
  use_the_first_device();
  assert_acl(cann.aclrtMemsetAsync(memory, 8, 0, 4, stream));
  assert_acl(cann.aclrtSynchronizeStream(stream));
  assert_floats(wrap_floats(open_npu(0), memory, 2), FLOATS(0, 2));
  assert_int_equal(cann_double_calls("aclFinalize"), 0);
}

TEST(wrapped_pointers_are_shared_and_their_overlap_is_seen) {
  set_device(0);
  char *memory = vendor_floats(FLOATS(1, 2, 3, 4));
  keel_device *device = open_npu(0);
  keel_tensor *front = wrap_floats(device, memory, 3), *back = wrap_floats(device, memory + 4, 3);
  keel_op *negate = new_op(device, "elementwise", ATTRS(text_attr("op", "neg")));
  assert_refused(keel_op_run(negate, TENSORS(front), TENSORS(back), NULL, NULL), "overlap");
  run(negate, TENSORS(back), TENSORS(back));
  float seen[4];
  assert_acl(cann.aclrtMemcpy(seen, sizeof seen, memory, sizeof seen, ACL_MEMCPY_DEVICE_TO_HOST));
  assert_memory_equal(seen, ((float[]){1, -2, -3, -4}), sizeof seen);
}

TEST(work_in_an_adopted_stream_lies_between_its_owners) {
  set_device(0);
  const aclrtStream streams[] = {vendor_stream(), NULL};
  keel_device *device = open_npu(0);
  keel_op *negate = new_op(device, "elementwise", ATTRS(text_attr("op", "neg")));
  for (size_t i = 0; i < COUNT(streams); ++i) {
    void *first = vendor_floats(FLOATS(1, 2)), *x = vendor_floats(FLOATS(0, 0)), *y = vendor_floats(FLOATS(0, 0));
    void *last = vendor_floats(FLOATS(0, 0));
    keel_queue *queue = adopt(device, streams[i]);
    hold_streams();
    assert_acl(cann.aclrtMemcpyAsync(x, 8, first, 8, ACL_MEMCPY_DEVICE_TO_DEVICE, streams[i]));
    keel_event *event = submit(queue, negate, TENSORS(wrap_floats(device, x, 2)), TENSORS(wrap_floats(device, y, 2)));
    assert_ok(keel_queue_flush(queue, PATIENCE));
    assert_acl(cann.aclrtMemcpyAsync(last, 8, y, 8, ACL_MEMCPY_DEVICE_TO_DEVICE, streams[i]));
    assert_status(keel_event_wait(event, 0), KEEL_TIMEOUT);
    let_streams_go();
    assert_acl(cann.aclrtSynchronizeStream(streams[i]));
    assert_floats(wrap_floats(device, last, 2), FLOATS(-1, -2));
    assert_ok(keel_event_wait(event, PATIENCE));
  }
}

TEST(a_stream_of_another_device_is_refused) {
  set_device(1);
  keel_queue *queue = NULL;
  const keel_status status = keel_queue_adopt(open_npu(0), vendor_stream(), NONE, &queue);
  assert_contains(keel_last_error(), "stream: expected one of the default context of ascend:0");
  assert_rejected(status, KEEL_INVALID_ARGUMENT, "another context");
  assert_status(keel_queue_adopt(open_host(1), NULL, NONE, &queue), KEEL_UNSUPPORTED);
}

TEST(a_timeout_ends_the_wait_and_not_the_work) {
  keel_device *device = open_npu(0);
  keel_queue *queue = new_queue(device, NONE);
  keel_tensor *tensor = zeros(device, SHAPE(2));
  hold_streams();
  keel_event *event = submit_fill(queue, tensor, 5);
  const int64_t timeouts[] = {0, 1, A_MOMENT};
  for (size_t i = 0; i < COUNT(timeouts); ++i) {
    assert_status(keel_event_wait(event, timeouts[i]), KEEL_TIMEOUT);
    assert_status(keel_queue_synchronize(queue, timeouts[i]), KEEL_TIMEOUT);
    assert_status(keel_device_synchronize(device, timeouts[i]), KEEL_TIMEOUT);
  }
  let_streams_go();
  assert_ok(keel_event_wait(event, INT64_MAX));
  assert_floats(tensor, FLOATS(5, 5));
}

TEST(a_kernels_fault_fails_its_own_command_and_no_other_queue) {
  keel_device *device = open_npu(0);
  keel_queue *queue = new_queue(device, NONE);
  keel_tensor *tensor = zeros(device, SHAPE(2));
  hold_streams();
  keel_event *before = submit_fill(queue, tensor, 1), *faulty = submit_fill(queue, tensor, 2);
  cann_double_fail("task", ACL_ERROR_RT_AICORE_EXCEPTION, 1, 1);
  let_streams_go();
  assert_ok(keel_event_wait(before, PATIENCE));
  assert_fails(keel_event_wait(faulty, PATIENCE), KEEL_DEVICE_ERROR, "507015");
  assert_ok(keel_event_wait(submit_fill(new_queue(device, NONE), tensor, 3), PATIENCE));
  assert_ok(keel_queue_reset(queue));
  assert_ok(keel_event_wait(submit_fill(queue, tensor, 4), PATIENCE));
  assert_floats(tensor, FLOATS(4, 4));
}

TEST(an_early_chip_only_moves_data_and_keeps_within_a_view) {
  set_setting("CANN_DOUBLE_SOC", "Ascend310P3");
  reload_library();
  keel_device *device = open_npu(0);
  assert_fails(keel_op_create(device, "softmax", NONE, &(keel_op *){NULL}), KEEL_UNSUPPORTED, "has no infinity or NaN");
  keel_tensor *whole = counting(device, SHAPE(4)), *middle = NULL;
  assert_ok(keel_tensor_slice(whole, 0, 1, 3, 1, &middle));
  assert_ok(keel_tensor_fill(keep_tensor(middle), 9, NULL, NULL));
  assert_floats(whole, FLOATS(0, 9, 9, 3));
}
