/* Devices and streams, and living beside another user of CUDA. */
#include <locale.h>

#include "cuda_suite.h"

TEST(a_device_says_what_it_is) {
  assert_int_equal(int_fact(driver_facts("cuda"), "devices"), 2);
  keel_facts *facts = device_facts(open_gpu(1));
  assert_string_equal(text_fact(facts, "model"), "Test double of sm_90");
  assert_string_equal(text_fact(facts, "uuid"), "GPU-646f7562-6c65-2030-3030-303030303100");
  assert_string_equal(text_fact(facts, "compute_capability"), "9.0");
  assert_string_equal(text_fact(facts, "cuda_version"), "13.0");
  assert_int_equal(int_fact(facts, "compute_units"), 132);
  assert_int_equal(int_fact(facts, "free_memory_bytes"), INT64_C(16) << 30);
  assert_status(keel_device_open("cuda:2", NONE, &(keel_device *){NULL}), KEEL_NOT_FOUND);
}

TEST(auto_passes_the_gpus_by) {
  assert_int_equal(int_fact(driver_facts("cuda"), "run_on_hardware"), 0);
  assert_string_equal(text_fact(device_facts(open_device("auto", NONE)), "name"), "host");
}

TEST(a_chip_that_is_newer_than_the_compiler_is_refused_as_it_is_opened) {
  set_setting("CUDA_DOUBLE_ARCH", "120");
  set_setting("CUDA_DOUBLE_VERSION", "12060");
  assert_fails(keel_device_open("cuda:0", NONE, &(keel_device *){NULL}), KEEL_UNSUPPORTED, "compile for sm_120");
  set_setting("CUDA_DOUBLE_VERSION", "12080");
  assert_string_equal(text_fact(device_facts(open_gpu(0)), "compute_capability"), "12.0");
}

static void use_the_first_device(void) {
  void *scope = open_scope();
  keel_device *device = open_gpu(0);
  keel_tensor *tensor = counting(device, SHAPE(3));
  assert_ok(keel_event_wait(submit_fill(new_queue(device, NONE), slice(tensor, 0, 0, 1, 1), 7), PATIENCE));
  assert_floats(tensor, FLOATS(7, 1, 2));
  close_scope(scope);
}

static void assert_thread_is_left_in(CUcontext context) {
  use_the_first_device();
  CUcontext current = NULL;
  CUstreamCaptureMode mode = 0;
  assert_cuda(cuCtxGetCurrent(&current));
  assert_cuda(cuThreadExchangeStreamCaptureMode(&mode));
  assert_ptr_equal(current, context);
  assert_int_equal(mode, 0);
}

TEST(a_thread_keeps_its_context_or_its_lack_of_one) {
  assert_thread_is_left_in(NULL);
  assert_thread_is_left_in(use_device(1));
  assert_thread_is_left_in(use_device(0));
}

TEST(a_thread_keeps_its_locale_through_an_old_compiler) {
  keel_tensor *tensor = zeros(open_gpu(0), SHAPE(2, 2)), *source = counting(open_host(1), SHAPE(2, 2));
  set_setting("CUDA_DOUBLE_VERSION", "12040");
  set_setting("CUDA_DOUBLE_SOURCES", temporary_folder());
  set_setting("KEEL_KERNEL_CACHE", "off");
  const int64_t before = cuda_double_calls("nvrtcCompileProgram");
  assert_ok(keel_tensor_copy(transposed(tensor), source, NULL, NULL));
  assert_true(cuda_double_calls("nvrtcCompileProgram") > before);
  assert_ptr_equal(uselocale(LC_GLOBAL_LOCALE), LC_GLOBAL_LOCALE);
}

TEST(layers_of_few_rows_fit_in_the_shared_memory_of_a_chip_for_desktops) {
  set_setting("CUDA_DOUBLE_ARCH", "86");
  set_setting("CUDA_DOUBLE_SOURCES", temporary_folder());
  set_setting("KEEL_KERNEL_CACHE", "off");
  keel_device *device = open_gpu(0);
  const int64_t outputs = 32 * int_fact(device_facts(device), "compute_units"); /* Two tiles for each group. */
  for (int64_t depth = 512; depth <= 1024; depth += 128) {
    keel_tensor *weight = new_tensor(device, KEEL_BF16, SHAPE(outputs, depth));
    keel_op *op = new_op(device, "linear", ATTRS(constant_attr("weight", weight), text_attr("compute", "bf16")));
    for (int64_t rows = 9; rows <= 16; ++rows) {
      keel_tensor *x = new_tensor(device, KEEL_F32, SHAPE(rows, depth));
      assert_ok(keel_op_run(op, TENSORS(x), TENSORS(new_tensor(device, KEEL_F32, SHAPE(rows, outputs))), NULL, NULL));
    }
  }
}

TEST(a_context_that_is_current_is_not_pushed_again) {
  keel_tensor *tensor = zeros(open_gpu(0), SHAPE(3));
  use_device(0);
  const int64_t before = cuda_double_calls("cuCtxPushCurrent_v2");
  assert_ok(keel_tensor_fill(tensor, 1, NULL, NULL));
  assert_int_equal(cuda_double_calls("cuCtxPushCurrent_v2"), before);
}

TEST(a_peers_memory_is_usable_once_enabled) {
  keel_device *near = open_gpu(0), *peer = open_gpu(1);
  set_setting("CUDA_DOUBLE_PEERS", "0");
  assert_status(keel_device_enable_peer(near, peer), KEEL_UNSUPPORTED);
  set_setting("CUDA_DOUBLE_PEERS", "1");
  keel_tensor *own = zeros(near, SHAPE(3)), *theirs = counting(peer, SHAPE(3));
  assert_status(keel_op_run(new_op(near, "elementwise", ATTRS(text_attr("op", "neg"))), TENSORS(theirs), TENSORS(own),
                            NULL, NULL),
                KEEL_INVALID_ARGUMENT);
  CUcontext other = use_device(1);
  use_device(0);
  assert_cuda(cuCtxEnablePeerAccess(other, 0)); /* Another library has done it already. */
  assert_ok(keel_device_enable_peer(near, peer));
  assert_ok(keel_tensor_copy(own, theirs, NULL, NULL));
  assert_floats(own, FLOATS(0, 1, 2));
}

TEST(work_in_an_adopted_stream_lies_between_its_owners) {
  use_device(0);
  const CUstream streams[] = {vendor_stream(0), NULL};
  keel_device *device = open_gpu(0);
  for (size_t i = 0; i < COUNT(streams); ++i) {
    keel_tensor *tensor = counting(device, SHAPE(4));
    keel_queue *queue = adopt(device, streams[i]);
    hold_streams();
    assert_cuda(cuMemsetD8Async(address_of(tensor) + 4, 0, 8, streams[i]));
    keel_event *event = submit_fill(queue, slice(tensor, 0, 2, 4, 1), 7);
    assert_ok(keel_queue_flush(queue, PATIENCE));
    assert_cuda(cuMemsetD8Async(address_of(tensor) + 12, 0, 4, streams[i]));
    assert_status(keel_event_wait(event, 0), KEEL_TIMEOUT);
    let_streams_go();
    assert_cuda(cuStreamSynchronize(streams[i]));
    assert_floats(tensor, FLOATS(0, 0, 7, 0));
  }
}

TEST(a_stream_of_another_device_or_of_one_thread_is_refused) {
  use_device(1);
  keel_queue *queue = NULL;
  assert_refused(keel_queue_adopt(open_gpu(0), vendor_stream(0), NONE, &queue), "another GPU");
  assert_refused(keel_queue_adopt(open_gpu(0), (void *)CU_STREAM_PER_THREAD, NONE, &queue), "per-thread");
}

TEST(an_owners_capture_is_refused_work_and_is_not_spoilt_by_other_queues) {
  use_device(0);
  CUstream stream = vendor_stream(0);
  keel_device *device = open_gpu(0);
  keel_queue *queue = adopt(device, stream);
  keel_tensor *tensor = zeros(device, SHAPE(2));
  assert_cuda(cuStreamBeginCapture_v2(stream, 0));
  assert_fails(keel_event_wait(submit_fill(queue, tensor, 1), PATIENCE), KEEL_UNSUPPORTED, "being captured");
  use_the_first_device();
  CUgraph graph = NULL;
  assert_cuda(cuStreamEndCapture(stream, &graph));
  assert_cuda(cuGraphDestroy(graph));
  assert_ok(keel_queue_reset(queue));
  assert_ok(keel_event_wait(submit_fill(queue, tensor, 2), PATIENCE));
  assert_floats(tensor, FLOATS(2, 2));
}

/* Of streams that are equally urgent, the double serves first the one whose work came last. */
static bool is_as_urgent(keel_device *device, int64_t priority, int cuda_priority) {
  keel_tensor *tensor = counting(device, SHAPE(1));
  CUstream rival = vendor_stream(cuda_priority);
  keel_queue *queue = new_queue(device, ATTRS(int_attr("priority", priority)));
  hold_streams();
  assert_cuda(cuMemsetD8Async(address_of(tensor), 0, 4, rival));
  submit_fill(queue, tensor, 7);
  assert_ok(keel_queue_flush(queue, PATIENCE));
  usleep(5000); /* Until both are due. */
  let_streams_go();
  assert_cuda(cuStreamSynchronize(rival));
  assert_ok(keel_queue_synchronize(queue, PATIENCE));
  return *(float *)contents(tensor) == 0;
}

TEST(a_queues_priority_becomes_its_streams) {
  static const int pairs[][2] = {{-1000, 0}, {0, 0}, {1, -1}, {3, -1}, {4, -2}, {255, -4}};
  use_device(0);
  keel_device *device = open_gpu(0);
  for (size_t i = 0; i < COUNT(pairs); ++i) {
    assert_true(is_as_urgent(device, pairs[i][0], pairs[i][1]));
    assert_false(is_as_urgent(device, pairs[i][0], pairs[i][1] - 1));
  }
  assert_true(is_as_urgent(device, 1000, -5));
}

TEST(a_timeout_ends_the_wait_and_a_long_wait_seldom_polls) {
  keel_device *device = open_gpu(0);
  keel_queue *queue = new_queue(device, NONE);
  keel_tensor *tensor = zeros(device, SHAPE(2));
  hold_streams();
  keel_event *event = submit_fill(queue, tensor, 5);
  assert_ok(keel_queue_flush(queue, PATIENCE));
  const int64_t timeouts[] = {0, 1, A_MOMENT};
  for (size_t i = 0; i < COUNT(timeouts); ++i) assert_status(keel_event_wait(event, timeouts[i]), KEEL_TIMEOUT);

  /* Spinning would make a million, and the spin that begins each wait makes a few thousand. */
  const int64_t polls = cuda_double_calls("cuEventQuery");
  assert_status(keel_event_wait(event, 150 * A_MOMENT), KEEL_TIMEOUT);
  assert_in_range(cuda_double_calls("cuEventQuery") - polls, 1, 50000);
  let_streams_go();
  assert_ok(keel_event_wait(event, PATIENCE));
  assert_floats(tensor, FLOATS(5, 5));
}

/* Once each, however many GPUs are open. The double rejects the end of a range that it has not seen begin. */
TEST(marks_and_ranges_reach_nvtx) {
  assert_ok(keel_range_begin("before any GPU"));
  keel_queue *queue = new_queue(open_gpu(0), NONE);
  open_gpu(1);
  assert_ok(keel_range_end());
  const int64_t open = cuda_double_live("range");
  assert_ok(keel_range_begin("outer"));
  assert_string_equal(cuda_double_last_mark(), "outer");
  assert_ok(keel_queue_range_begin(queue, "queued"));
  assert_ok(keel_queue_range_end(queue));
  assert_ok(keel_queue_synchronize(queue, PATIENCE));
  assert_string_equal(cuda_double_last_mark(), "queued");
  assert_int_equal(cuda_double_live("range"), open + 1);
  assert_ok(keel_range_end());
  assert_int_equal(cuda_double_live("range"), open);
}
