/* Keel as a guest in someone else's process: loading, unloading, signals and fork. */
#include <signal.h>
#include <unistd.h>

#include "support/support.h"

static void set_up(void) {
  settle_threads();
  set_setting("KEEL_PLUGIN_PATH", PLUGIN_FOLDER);
  reload_library();
}

int main(void) { return run_cases(set_up); }

/* Gives work to every kind of thread that Keel has, and a failure too. It releases nothing. */
static void work_on(keel_device *device) {
  keel_queue *queue = new_queue(device, NONE);
  keel_tensor *y = zeros(device, SHAPE(1 << 18));
  submit(queue, compile(increments(2), device, NONE), TENSORS(zeros(device, SHAPE(1 << 18))), TENSORS(y));
  open_gate(hold_queue(queue));
  assert_status(keel_event_wait(submit_failure(queue, device), PATIENCE), KEEL_OUT_OF_RANGE);
  assert_floats(slice(y, 0, -1, INT64_MAX, 1), FLOATS(2));
}

/* It closes and releases all that it uses. */
static void work_everywhere(void) {
  void *scope = open_scope();
  work_on(open_host(4));
  work_on(open_device("mock", NONE));
  driver_list();
  close_scope(scope);
}

TEST(loading_and_opening_start_nothing) {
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

static const char *signal_state(void) {
  sigset_t mask;
  pthread_sigmask(SIG_SETMASK, NULL, &mask);
  const char *state = "";
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action = {0};
    sigaction(number, NULL, &action);
    state = case_text("%s %d:%p:%x:%d", state, number, (void *)action.sa_handler, action.sa_flags,
                      sigismember(&mask, number));
  }
  return state;
}

TEST(signal_handlers_and_the_callers_mask_stay_as_they_were) {
  unload_library();
  const char *before = signal_state();
  load_library();
  work_everywhere();
  assert_string_equal(signal_state(), before);
}

/* If one of Keel's threads took the signal, it would end the process. */
TEST(keels_threads_leave_the_programs_signals_to_it) {
  work_on(open_host(4));
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGUSR1);
  assert_int_equal(pthread_sigmask(SIG_BLOCK, &wanted, NULL), 0);
  assert_int_equal(kill(getpid(), SIGUSR1), 0);
  assert_int_equal(sigtimedwait(&wanted, NULL, &(struct timespec){.tv_sec = PATIENCE / 1000000000}), SIGUSR1);
  assert_int_equal(pthread_sigmask(SIG_UNBLOCK, &wanted, NULL), 0);
}

struct inheritance {
  keel_device *device;
  keel_queue *queue;
  keel_event *event;
  keel_tensor *tensor;
  struct owner *owner;
};

/* The children give the number of the first expectation that they find false. */
static int use_inherited_handles(void *argument) {
  const struct inheritance *inherited = argument;
  if (keel_event_wait(inherited->event, KEEL_FOREVER) != KEEL_CLOSED || !strstr(keel_last_error(), "fork")) return 1;
  if (keel_device_close(inherited->device, KEEL_FOREVER) != KEEL_CLOSED) return 2;
  if (keel_tensor_release(inherited->tensor) || keel_event_release(inherited->event)) return 3;
  if (keel_queue_release(inherited->queue) || keel_device_release(inherited->device)) return 4;
  return inherited->owner->releases == 0 ? 0 : 5;
}

static int work_anew(void *threads) {
  keel_device *host = NULL;
  keel_tensor *tensor = NULL;
  keel_tensor *last = NULL;
  float value = 0;
  if (keel_device_open("host", ATTRS(int_attr("threads", *(int64_t *)threads)), &host)) return 1;
  if (keel_tensor_create(host, KEEL_F32, SHAPE(1 << 20), NONE, &tensor) || keel_tensor_fill(tensor, 7, NULL, NULL))
    return 2;
  if (keel_tensor_slice(tensor, 0, -1, INT64_MAX, 1, &last) || keel_tensor_read(last, &value, sizeof value)) return 3;
  if (value != 7 || keel_device_close(host, PATIENCE)) return 4;
  return 0;
}

TEST(a_child_finds_inherited_handles_closed_and_the_parent_goes_on) {
  struct inheritance inherited = {.device = open_host(4), .owner = new_owner()};
  work_on(inherited.device);
  inherited.queue = new_queue(inherited.device, NONE);
  inherited.tensor = lend(inherited.device, zeros(inherited.device, SHAPE(1)), 0, inherited.owner);
  struct gate *gate = hold_queue(inherited.queue);
  inherited.event = submit_fill(inherited.queue, inherited.tensor, 1);
  assert_int_equal(in_child(use_inherited_handles, &inherited), 0);
  open_gate(gate);
  assert_ok(keel_event_wait(inherited.event, PATIENCE));
  assert_floats(inherited.tensor, FLOATS(1));
}

TEST(a_child_can_open_the_host_anew_while_its_parent_is_busy) {
#ifdef __SANITIZE_THREAD__
  int64_t threads = 1; /* ThreadSanitizer cannot follow a thread that starts after such a fork. */
#else
  int64_t threads = 4;
#endif
  keel_device *host = open_host(4);
  keel_queue *queue = new_queue(host, NONE);
  keel_tensor *x = zeros(host, SHAPE(1 << 18));
  work_on(host);
  for (int child = 0; child < 10; ++child) {
    for (int i = 0; i < 20; ++i) assert_ok(keel_tensor_fill(x, i, queue, NULL));
    assert_int_equal(in_child(work_anew, &threads), 0);
  }
  assert_ok(keel_queue_synchronize(queue, PATIENCE));
}

static int succeed(void *unused) { return unused != NULL; }

TEST(forking_is_safe_once_keel_is_unloaded) {
  work_everywhere();
  unload_library();
  assert_int_equal(in_child(succeed, NULL), 0);
}
