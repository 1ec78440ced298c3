/* Copies to and from the host, several of which are in a stream at once. */
#include "cuda_suite.h"

enum { FEW = 6, MANY = 300000 };

static void free_pinned(void *memory) { assert_cuda(cuMemFreeHost(memory)); }

static keel_tensor *host_floats(keel_device *host, int64_t count, bool pinned) {
  if (!pinned) return zeros(host, SHAPE(count));
  void *memory = NULL;
  assert_cuda(cuMemHostAlloc(&memory, 4 * count, CU_MEMHOSTALLOC_PORTABLE));
  defer(free_pinned, memory);
  return wrap_floats(host, memset(memory, 0, 4 * count), count);
}

/* Neither starts until both are in the stream. */
static void copy_together(keel_queue *queue, keel_tensor *target, keel_tensor *source, keel_tensor *second_target,
                          keel_tensor *second_source) {
  hold_streams();
  assert_ok(keel_queue_suspend(queue, PATIENCE));
  assert_ok(keel_tensor_copy(target, source, queue, NULL));
  assert_ok(keel_tensor_copy(second_target, second_source, queue, NULL));
  assert_ok(keel_queue_resume(queue));
  assert_ok(keel_queue_flush(queue, PATIENCE));
  let_streams_go();
  assert_ok(keel_queue_synchronize(queue, PATIENCE));
}

/* Elements from `start` to `end` count from `first`, and the rest are 0. */
static void assert_counts_between(keel_tensor *tensor, int64_t start, int64_t end, int64_t first) {
  const float *values = contents(tensor);
  const int64_t count = (int64_t)element_count(tensor);
  for (int64_t i = 0; i < count; ++i) {
    if (values[i] != (i >= start && i < end ? (float)(first + i - start) : 0))
      fail_with("element %d is %g", (int)i, values[i]);
  }
}

TEST(an_upload_sees_what_an_unfinished_download_is_to_deliver) {
  use_device(0);
  keel_device *device = open_gpu(0), *host = open_host(1);
  keel_queue *queue = new_queue(device, NONE);
  for (int kind = 0; kind < 4; ++kind) {
    const int64_t count = kind & 1 ? MANY : FEW;
    keel_tensor *middle = host_floats(host, 2 * count, kind & 2), *back = zeros(device, SHAPE(count));
    keel_tensor *values = counting(device, SHAPE(count));
    copy_together(queue, slice(middle, 0, 2, count + 2, 1), values, back, slice(middle, 0, 0, count, 1));
    assert_counts_between(back, 2, count, 0);
    assert_counts_between(middle, 2, count + 2, 0);

    middle = host_floats(host, 2 * count, kind & 2);
    copy_together(queue, slice(middle, 0, 0, count, 1), values, back, slice(middle, 0, 2, count + 2, 1));
    assert_counts_between(back, 0, count - 2, 2);
  }
}

TEST(the_later_of_two_downloads_wins_even_if_it_needs_no_staging) {
  use_device(0);
  keel_device *device = open_gpu(0);
  keel_tensor *target = host_floats(open_host(1), MANY, true);
  copy_together(new_queue(device, NONE), slice(target, 0, 5, 5 + FEW, 1), zeros(device, SHAPE(FEW)), target,
                counting(device, SHAPE(MANY)));
  assert_counts_between(target, 0, MANY, 0);
}

TEST(memory_that_is_pinned_already_is_not_staged_and_staging_is_reused) {
  use_device(0);
  keel_device *device = open_gpu(0), *host = open_host(1);
  keel_tensor *pinned = host_floats(host, MANY, true), *plain = counting(host, SHAPE(MANY));
  keel_tensor *tensor = new_tensor(device, KEEL_F32, SHAPE(MANY));
  const int64_t before = cuda_double_calls("cuMemHostAlloc");
  assert_ok(keel_tensor_copy(tensor, pinned, NULL, NULL));
  assert_ok(keel_tensor_copy(pinned, tensor, NULL, NULL));
  assert_int_equal(cuda_double_calls("cuMemHostAlloc"), before);
  for (int turn = 0; turn < 3; ++turn) assert_ok(keel_tensor_copy(tensor, plain, NULL, NULL));
  assert_int_equal(cuda_double_calls("cuMemHostAlloc"), before + 1);
  assert_counts_between(tensor, 0, MANY, 0);
}
