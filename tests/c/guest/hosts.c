/* A host's signal handlers, floating-point mode and locale: Keel works under them, and leaves them as they were. */
#include <dlfcn.h>
#include <locale.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "../support/awkward.h"
#include "guest.h"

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
  assert_int_equal(sigtimedwait(&wanted, NULL, &(struct timespec){.tv_sec = PATIENCE / A_SECOND}), SIGUSR1);
  assert_int_equal(pthread_sigmask(SIG_UNBLOCK, &wanted, NULL), 0);
}

TEST(everything_works_under_interrupting_signals_and_floating_point_traps) {
  be_an_awkward_host();
  const int before = interruptions();
  for (int round = 0; round < 10; ++round) work_everywhere();
  run_saved_adder(open_host(1), save_adder(0.1), 0.1F);
  assert_true(interruptions() > before);
}

enum { A_WHILE = 20000000 }; /* A hundred signals. */

/* A wait that began again at each signal would never end. */
#define assert_times_out(call)                  \
  do {                                          \
    const int64_t started = now_ns();           \
    assert_status(call, KEEL_TIMEOUT);          \
    assert_true(now_ns() - started >= A_WHILE); \
  } while (0)

TEST(a_signal_neither_ends_a_wait_nor_starts_it_again) {
  keel_device *host = open_host(2);
  keel_queue *queue = new_queue(host, NONE);
  keel_event *held = hold_queue(queue)->event, *accepting = NULL;
  const char *address = NULL, *name = strrchr(temporary_folder(), '/') + 1;
  assert_ok(keel_listener_accept(listen_at("shm:", &address), &accepting));
  keep_event(accepting);
  size_t index = 0, count = 0;

  be_an_awkward_host();
  assert_times_out(keel_event_wait(held, A_WHILE));
  assert_times_out(keel_event_wait(accepting, A_WHILE));
  assert_times_out(keel_event_wait_some(&held, 1, A_WHILE, &index, &count));
  assert_times_out(keel_queue_synchronize(queue, A_WHILE));
  assert_times_out(keel_device_synchronize(host, A_WHILE));
  assert_times_out(keel_group_join(host, name, 0, 2, NONE, A_WHILE, &(keel_group *){NULL}));
  assert_times_out(keel_device_close(host, A_WHILE));
}

/* It sets the C library's locale too. */
static void set_global_locale(void *name) {
  void *module = dlopen(BUILD_FOLDER "/guest/cpp-locale.so", RTLD_NOW | RTLD_NODELETE);
  if (!module) fail_with("%s", dlerror());
  ((void (*)(const char *))dlsym(module, "set_global_locale"))(name);
}

static void work_in_locale(const char *name, const char *decimal_point) {
  set_setting("LOCPATH", BUILD_FOLDER "/guest");
  if (access(case_text("%s/%s", getenv("LOCPATH"), name), F_OK) != 0) {
    skip_because("%s is built only without a sanitizer, and with the package locales", name);
  }
  size_t bytes = 0, plain_bytes = 0;
  const char *plain = read_file(save_adder(1234.5e-2), &plain_bytes);
  defer(set_global_locale, "C");
  set_global_locale((void *)name);
  assert_string_equal(localeconv()->decimal_point, decimal_point);

  set_setting("KEEL_POLICY", "PRIORITY"); /* In Turkish, the small I has no dot. */
  set_setting("KEEL_FLOOR", "0.25");
  set_setting("KEEL_DEADLINE", "1.5ms");
  work_everywhere();
  keel_device *host = open_device("host", ATTRS(text_attr("domain", "locale")));
  keel_facts *domain = NULL;
  assert_ok(keel_domain_facts("locale", &domain));
  assert_int_equal(int_fact(nested_facts(nested_facts(keep_facts(domain), "members"), "0"), "deadline_ns"), 1500000);
  assert_refused(keel_device_configure(host, ATTRS(real_attr("floor", 1234.75))), "from 0 to 0.5, got 1234.75");

  const char *path = save_adder(1234.5e-2), *saved = read_file(path, &bytes);
  assert_int_equal(bytes, plain_bytes);
  assert_memory_equal(saved, plain, bytes);
  run_saved_adder(host, path, 12.345F);
  assert_string_equal(setlocale(LC_ALL, NULL), name);
}

TEST(a_turkish_locale_changes_nothing) { work_in_locale("tr_TR.ISO-8859-9", ","); }

TEST(a_locale_whose_decimal_point_has_two_bytes_changes_nothing) { work_in_locale("ps_AF.UTF-8", "\u066B"); }
