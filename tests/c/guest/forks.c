/* A host that forks. */
#include <dlfcn.h>

#include "guest.h"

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

static atomic_bool is_churning;

/* Keeps taking the locks of Keel and of its threads, so that forks come while they are held. */
static void *churn(void *queue) {
  while (is_churning) {
    keel_device *host = NULL;
    keel_tensor *tensor = NULL;
    keel_share *share = NULL;
    keel_status status = keel_device_open("host", ATTRS(int_attr("threads", 2)), &host);
    if (!status) status = keel_tensor_create(host, KEEL_F32, SHAPE(1 << 16), ATTRS(int_attr("shareable", 1)), &tensor);
    if (!status) status = keel_tensor_export(tensor, NONE, &share);
    if (!status) status = keel_tensor_fill(tensor, 1, queue, NULL);
    if (!status) status = keel_queue_synchronize(queue, PATIENCE);
    keel_share_release(share);
    keel_tensor_release(tensor);
    keel_device_release(host);
    if (status) return queue;
  }
  return NULL;
}

static void stop_churning(void *thread) {
  void *failure = NULL;
  is_churning = false;
  assert_int_equal(pthread_join(*(pthread_t *)thread, &failure), 0);
  assert_null(failure);
}

/* Each of these runs Keel's destructor, which must leave the parent's threads, sockets and board alone. */
static int work_and_exit(void *threads) { exit(work_anew(threads)); }
static int exit_at_once(void *unused) { exit(unused == NULL); }
static int unload_at_once(void *unused) { return dlclose(load_library()) || !unused; }

TEST(children_work_exit_or_unload_while_everything_is_in_flight) {
  if (IS_SANITIZED) skip_because("a sanitizer's own locks do not survive a fork beside a busy thread");
  keel_device *host = open_device("host", ATTRS(int_attr("threads", 4), text_attr("domain", "family")));
  keel_device *mock = open_device("mock", NONE);
  const char *token = offer_tensor(host), *address = NULL;
  keel_listener *listener = listen_at("shm:", &address);
  keel_event *connecting = start_connecting(address);
  keel_link *accepted = accept_link(listener);
  pthread_t *churner = NEW(pthread_t);
  is_churning = true;
  assert_int_equal(pthread_create(churner, NULL, churn, new_queue(host, NONE)), 0);
  defer(stop_churning, churner);

  int (*const children[])(void *) = {work_and_exit, exit_at_once, unload_at_once};
  for (size_t i = 0; i < 60; ++i) assert_int_equal(in_child(children[i % COUNT(children)], &(int64_t){4}), 0);

  finish_connecting(connecting);
  receive_hello(accepted);
  import_offered_tensor(host, token);
  work_on(mock);
}
