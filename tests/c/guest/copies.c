/* Two copies of Keel in one process. tests/hosting has the ways in which linking leads to that. */
#include <dlfcn.h>
#include <unistd.h>

#include "guest.h"

const char *copy_of_library(void) { return copy_file(library_path(), temporary_folder(), "libkeel-copy.so.1"); }

static void unload_copy(void *copy) { assert_int_equal(dlclose(copy), 0); }

void *load_copy(const char *path) {
  void *copy = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!copy) fail_with("%s", dlerror());
  defer(unload_copy, copy);
  return copy;
}

static void *use_second_copy(void) {
  void *copy = load_copy(copy_of_library());
  use_library(copy);
  return copy;
}

TEST(a_copy_comes_and_goes_while_another_has_work_in_flight) {
  keel_device *host = open_host(4);
  keel_queue *queue = new_queue(host, NONE);
  keel_tensor *tensor = zeros(host, SHAPE(1));
  struct gate *gate = hold_queue(queue);
  keel_event *filled = submit_fill(queue, tensor, 5);

  void *scope = open_scope();
  use_second_copy();
  work_everywhere();
  close_scope(scope);
  assert_false(is_mapped("libkeel-copy"));

  open_gate(gate);
  assert_ok(keel_event_wait(filled, PATIENCE));
  assert_floats(tensor, FLOATS(5));
}

/* A driver keeps its services in a global, through which it reports failures and wakes blocked commands. */
TEST(two_copies_use_one_drivers_file) {
  void *first = load_library();
  keel_device *mock = open_device("mock", ATTRS(int_attr("block", 1)));
  void *scope = open_scope();
  use_second_copy();
  work_on(open_device("mock", ATTRS(int_attr("block", 1))));
  assert_contains(text_fact(driver_facts("mock"), "path"), "/keel-driver-mock.so");
  use_library(first);
  assert_refused(keel_device_open("mock", ATTRS(int_attr("colour", 1)), &(keel_device *){NULL}), "colour");
  work_on(mock);
  close_scope(scope);
  work_on(mock);
}

TEST(one_drivers_file_serves_under_two_names) {
  const char *folder = temporary_folder();
  assert_int_equal(symlink(PLUGIN_FOLDER "/keel-driver-mock.so", case_text("%s/keel-driver-alias.so", folder)), 0);
  set_setting("KEEL_PLUGIN_PATH", case_text("%s:%s", folder, PLUGIN_FOLDER));
  keel_device *mock = open_device("mock", ATTRS(int_attr("block", 1)));
  work_on(open_device("alias", ATTRS(int_attr("block", 1))));
  work_on(mock);
}

TEST(a_handle_of_another_copy_is_refused) {
  keel_tensor *foreign = zeros(open_host(1), SHAPE(2, 2));
  use_second_copy();
  keel_op *op = NULL;
  assert_refused(keel_tensor_fill(foreign, 1, NULL, NULL), "tensor: this handle belongs to another copy of Keel");
  assert_refused(keel_tensor_retain(foreign), "another copy of Keel");
  assert_refused(keel_tensor_release(foreign), "another copy of Keel");
  assert_refused(keel_op_create(open_host(1), "linear", ATTRS(constant_attr("weight", foreign)), &op), "libkeel.so");
}

TEST(a_tensor_passes_between_copies_by_its_token) {
  const char *token = offer_tensor(open_host(1));
  use_second_copy();
  import_offered_tensor(open_host(1), token);
}

static void link_two_copies(const char *where) {
  void *first = load_library();
  const char *address = NULL;
  keel_listener *listener = listen_at(where, &address);
  void *second = use_second_copy();
  keel_event *connecting = start_connecting(address);
  use_library(first);
  keel_link *accepted = accept_link(listener);
  use_library(second);
  finish_connecting(connecting);
  use_library(first);
  receive_hello(accepted);
}

TEST(a_link_joins_two_copies) { link_two_copies("shm:"); }

#ifdef WITH_UCX
TEST(two_copies_use_one_transports_file) {
  const char *library = library_path();
  set_setting("KEEL_PLUGIN_PATH", case_text("%.*s/keel", (int)(strrchr(library, '/') - library), library));
  link_two_copies("tcp://127.0.0.1:0");
}
#endif

struct holder {
  __typeof__(keel_queue_turn) *turn_of; /* Of its own copy, whichever the case is using. */
  keel_queue *queue;
  sem_t entered, displaced;
  atomic_bool must_leave;
};

static keel_status hold_while_allowed(void *user, keel_status status) {
  struct holder *holder = user;
  sem_post(&holder->entered);
  int32_t turn = KEEL_TURN_FREE;
  while (!status && turn != KEEL_TURN_NONE && !holder->must_leave) {
    usleep(100);
    status = holder->turn_of(holder->queue, &turn);
  }
  if (turn == KEEL_TURN_NONE) sem_post(&holder->displaced);
  return status;
}

static void send_away(void *user) {
  struct holder *holder = user;
  holder->must_leave = true;
  assert_ok(keel_queue_synchronize(holder->queue, PATIENCE));
}

static struct holder *hold_every_core(const char *domain, int64_t priority) {
  struct holder *holder = NEW(struct holder);
  holder->turn_of = dlsym(load_library(), "keel_queue_turn");
  keel_device *host = open_device("host", ATTRS(text_attr("domain", domain), int_attr("threads", 1024)));
  holder->queue = new_queue(host, ATTRS(int_attr("priority", priority)));
  sem_init(&holder->entered, 0, 0);
  sem_init(&holder->displaced, 0, 0);
  assert_ok(keel_queue_occupy(holder->queue, hold_while_allowed, holder, NULL));
  defer(send_away, holder);
  assert_true(await_post(&holder->entered));
  return holder;
}

TEST(copies_are_scheduled_together_only_if_they_name_one_domain) {
  struct holder *batch = hold_every_core("both", 0);
  use_second_copy();
  void *scope = open_scope();
  hold_every_core("", 1);
  usleep(A_MOMENT / 1000);
  assert_int_equal(sem_trywait(&batch->displaced), -1);
  close_scope(scope);

  hold_every_core("both", 1);
  assert_true(await_post(&batch->displaced));
}

static void *load_in_new_namespace(void *path) { return dlmopen(LM_ID_NEWLM, path, RTLD_NOW); }

/* It has a C library of its own, which has not set up any thread but the one that loaded it. */
TEST(a_copy_in_its_own_namespace_works_from_any_thread) {
  if (IS_SANITIZED) skip_because("a sanitizer's runtime cannot be loaded twice");
  work_on(open_device("mock", NONE));
  pthread_t loader;
  void *copy = NULL;
  assert_int_equal(pthread_create(&loader, NULL, load_in_new_namespace, (void *)copy_of_library()), 0);
  assert_int_equal(pthread_join(loader, &copy), 0);
  assert_non_null(copy);
  defer(unload_copy, copy);
  use_library(copy);
  work_everywhere();
  run_saved_adder(open_host(1), save_adder(0.5), 0.5F);
}
