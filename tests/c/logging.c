/* Loggers, and the setting KEEL_LOG. */
#include "support/support.h"

/* It has no lock, since Keel promises one call at a time. ThreadSanitizer holds it to that. */
struct journal {
  int counts[KEEL_LOG_DEBUG + 1];
  char latest[KEEL_LOG_DEBUG + 1][512];
  bool saw_newline;
  keel_subscription *logger;
};

static void note_line(void *user, int32_t level, const char *message) {
  struct journal *journal = user;
  ++journal->counts[level];
  snprintf(journal->latest[level], sizeof journal->latest[level], "%s", message);
  journal->saw_newline |= strchr(message, '\n') != NULL;
}

static struct journal *start_journal(int32_t level) {
  struct journal *journal = NEW(struct journal);
  assert_ok(keel_log_subscribe(level, note_line, journal, &journal->logger));
  keep_subscription(journal->logger);
  return journal;
}

static void open_fail_and_close(void) {
  keel_device *host = open_host(1);
  assert_status(keel_event_wait(submit_failure(new_queue(host, NONE), host), PATIENCE), KEEL_OUT_OF_RANGE);
  assert_ok(keel_device_close(host, PATIENCE));
}

static void start_quiet(void) {
  set_setting("KEEL_LOG", NULL);
  reload_library();
}

int main(void) { return run_cases(start_quiet); }

TEST(each_logger_gets_its_level_and_every_graver_one) {
  struct journal *errors = start_journal(KEEL_LOG_ERROR), *everything = start_journal(KEEL_LOG_DEBUG);
  open_fail_and_close();
  assert_int_equal(errors->counts[KEEL_LOG_ERROR], 1);
  assert_int_equal(errors->counts[KEEL_LOG_INFO] + errors->counts[KEEL_LOG_DEBUG], 0);
  assert_contains(errors->latest[KEEL_LOG_ERROR], "index");
  assert_int_equal(everything->counts[KEEL_LOG_ERROR], 1);
  assert_int_equal(everything->counts[KEEL_LOG_INFO], 2);
  assert_contains(everything->latest[KEEL_LOG_INFO], "host");
  assert_true(everything->counts[KEEL_LOG_DEBUG] > 0);
  assert_false(everything->saw_newline);
}

TEST(a_driver_that_cannot_be_used_is_one_line_of_warning) {
  const char *folder = temporary_folder();
  write_file(folder, "keel-driver-junk.so", "junk", 4);
  set_setting("KEEL_PLUGIN_PATH", folder);
  reload_library();
  struct journal *journal = start_journal(KEEL_LOG_WARNING);
  assert_status(keel_device_open("junk", NONE, &(keel_device *){NULL}), KEEL_UNAVAILABLE);
  assert_contains(journal->latest[KEEL_LOG_WARNING], "junk");
  assert_false(journal->saw_newline);
}

TEST(a_logger_falls_silent_at_its_last_release) {
  struct journal *journal = start_journal(KEEL_LOG_ERROR);
  assert_ok(keel_subscription_retain(journal->logger));
  assert_ok(keel_subscription_release(journal->logger));
  open_fail_and_close();
  drop(journal->logger);
  open_fail_and_close();
  assert_int_equal(journal->counts[KEEL_LOG_ERROR], 1);
}

static void *open_and_close_often(void *unused) {
  for (int i = 0; i < 50; ++i) {
    keel_device *host = NULL;
    keel_device_open("host", NONE, &host);
    keel_device_close(host, PATIENCE);
    keel_device_release(host);
  }
  return unused;
}

TEST(lines_from_many_threads_arrive_one_at_a_time_while_loggers_come_and_go) {
  struct journal *journal = start_journal(KEEL_LOG_INFO);
  pthread_t threads[4];
  for (size_t i = 0; i < COUNT(threads); ++i)
    assert_int_equal(pthread_create(&threads[i], NULL, open_and_close_often, NULL), 0);
  for (int i = 0; i < 50; ++i) {
    struct journal *brief = start_journal(KEEL_LOG_INFO);
    drop(brief->logger);
    memset(brief, 0, sizeof *brief); /* A race, unless the release waited for the callback. */
  }
  for (size_t i = 0; i < COUNT(threads); ++i) assert_int_equal(pthread_join(threads[i], NULL), 0);
  assert_int_equal(journal->counts[KEEL_LOG_INFO], COUNT(threads) * 50 * 2);
}

TEST(nothing_is_printed_unasked) { assert_string_equal(printed_by(open_fail_and_close), ""); }

TEST(the_setting_prints_its_level_and_every_graver_one) {
  set_setting("KEEL_LOG", "error");
  reload_library();
  const char *printed = printed_by(open_fail_and_close);
  assert_contains(printed, "index");
  assert_ptr_equal(strchr(printed, '\n'), printed + strlen(printed) - 1);
}

TEST(the_setting_is_read_as_people_type_it) {
  set_setting("KEEL_LOG", " INFO ");
  reload_library();
  const char *printed = printed_by(open_fail_and_close);
  assert_contains(printed, "index");
  assert_contains(printed, "host");
}

TEST(a_misspelt_setting_is_refused_by_name) {
  set_setting("KEEL_LOG", "verbose");
  reload_library();
  assert_refused(keel_device_open("host", NONE, &(keel_device *){NULL}), "KEEL_LOG");
  assert_contains(keel_last_error(), "verbose");
}
