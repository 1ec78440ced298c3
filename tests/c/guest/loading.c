/* Loading and unloading: what Keel starts, and what it leaves behind. */
#include "guest.h"

TEST(loading_and_opening_start_nothing) {
  /* Listing the drivers counts their devices, for which vendors' libraries start threads of their own. */
  set_setting("OCL_ICD_VENDORS", temporary_folder());
  set_setting("CUDA_VISIBLE_DEVICES", "");
  unload_library();
  const int threads = thread_count(), descriptors = descriptor_count();
  load_library();
  driver_list();
  open_host(4);
  open_device("mock", NONE);
  assert_int_equal(thread_count(), threads);
  assert_int_equal(descriptor_count(), descriptors);
}

TEST(a_synchronous_run_on_one_thread_starts_none) {
  const int threads = thread_count();
  keel_device *host = open_host(1);
  keel_tensor *y = zeros(host, SHAPE(1 << 20));
  run(compile(increments(2), host, NONE), TENSORS(zeros(host, SHAPE(1 << 20))), TENSORS(y));
  assert_floats(slice(y, 0, -1, INT64_MAX, 1), FLOATS(2));
  assert_int_equal(thread_count(), threads);
}

TEST(a_queue_keeps_to_its_own_thread_budget_whoever_made_the_operator) {
  keel_device *narrow = open_host(1);
  keel_queue *queue = new_queue(narrow, NONE);
  keel_tensor *x = zeros(narrow, SHAPE(1 << 20)), *y = zeros(narrow, SHAPE(1 << 20));
  keel_op *wide = compile(increments(2), open_host(16), NONE);
  const int threads = thread_count();
  assert_ok(keel_event_wait(submit(queue, wide, TENSORS(x), TENSORS(y)), PATIENCE));
  assert_in_range(thread_count() - threads, 0, 2); /* Those serve the queue. */
}

TEST(the_last_close_joins_the_threads_while_handles_live_on) {
  const int threads = thread_count();
  keel_device *first = open_host(4), *second = open_host(2);
  work_on(first);
  assert_ok(keel_device_close(first, PATIENCE));
  work_on(second);
  assert_true(thread_count() > threads);
  assert_ok(keel_device_close(second, PATIENCE));
  assert_int_equal(thread_count(), threads);
}

TEST(a_context_that_nothing_refers_to_closes_by_itself) {
  const int threads = thread_count();
  keel_device *host = NULL;
  assert_ok(keel_device_open("host", ATTRS(int_attr("threads", 4)), &host));
  void *scope = open_scope();
  work_on(host);
  close_scope(scope);
  assert_true(thread_count() > threads);
  assert_ok(keel_device_release(host));
  assert_int_equal(thread_count(), threads);
}

TEST(unloading_leaves_no_mapping_thread_or_descriptor) {
  const int threads = thread_count(), descriptors = descriptor_count();
  for (int round = 0; round < 3; ++round) {
    load_library();
    work_everywhere();
    assert_true(is_mapped("libkeel.so") && is_mapped("keel-driver-mock.so"));
    unload_library();
    assert_false(is_mapped("libkeel.so"));
    assert_false(is_mapped("keel-driver-mock.so"));
    assert_int_equal(thread_count(), threads);
    assert_int_equal(descriptor_count(), descriptors);
  }
}

struct bystander {
  sem_t called, unloaded;
};

static void *fail_once_and_linger(void *argument) {
  struct bystander *bystander = argument;
  keel_graph_create(NULL);
  sem_post(&bystander->called);
  await_post(&bystander->unloaded);
  return NULL;
}

TEST(a_thread_that_has_called_keel_may_outlive_it) {
  struct bystander *bystander = NEW(struct bystander);
  sem_init(&bystander->called, 0, 0);
  sem_init(&bystander->unloaded, 0, 0);
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, NULL, fail_once_and_linger, bystander), 0);
  assert_true(await_post(&bystander->called));
  unload_library();
  assert_false(is_mapped("libkeel.so"));
  sem_post(&bystander->unloaded);
  assert_int_equal(pthread_join(thread, NULL), 0);
}
