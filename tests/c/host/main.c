/* What the host driver promises beyond the conformance suite. This file has its options and settings. */
#include <sched.h>

#include "../support/support.h"

static void set_up(void) {
  set_setting("KEEL_THREADS", NULL);
  set_setting("KEEL_ISA", NULL);
  set_setting("OMP_NUM_THREADS", NULL);
  reload_library();
}

int main(void) { return run_cases(set_up); }

static int64_t threads_with(const char *setting, const char *value) {
  void *scope = open_scope();
  set_setting(setting, value);
  reload_library();
  const int64_t threads = int_fact(device_facts(open_host(0)), "threads");
  close_scope(scope);
  return threads;
}

TEST(the_thread_count_follows_the_option_then_the_settings) {
  assert_int_equal(int_fact(device_facts(open_host(1024)), "threads"), 1024);
  assert_refused(keel_device_open("host", ATTRS(int_attr("threads", 1025)), &(keel_device *){NULL}), "threads");
  assert_refused(keel_device_open("host", ATTRS(int_attr("threads", -1)), &(keel_device *){NULL}), "threads");
  set_setting("KEEL_THREADS", "7");
  assert_int_equal(int_fact(device_facts(open_host(3)), "threads"), 3);
}

TEST(thread_settings_are_read_as_people_type_them) {
  assert_int_equal(threads_with("KEEL_THREADS", "7"), 7);
  assert_int_equal(threads_with("KEEL_THREADS", " 7\r"), 7);
  assert_int_equal(threads_with("KEEL_THREADS", ""), threads_with("KEEL_THREADS", NULL));
  assert_int_equal(threads_with("OMP_NUM_THREADS", "1"), 1);
  assert_int_equal(threads_with("OMP_NUM_THREADS", "1,4"), 1);
}

TEST(a_bad_setting_is_refused_by_name) {
  const char *const settings[][2] = {
      {"KEEL_THREADS", "many"}, {"KEEL_THREADS", "-2"}, {"KEEL_THREADS", "4x"}, {"KEEL_ISA", "mmx"}};
  for (size_t i = 0; i < COUNT(settings); ++i) {
    void *scope = open_scope();
    set_setting(settings[i][0], settings[i][1]);
    reload_library();
    assert_int_not_equal(keel_device_open("host", NONE, &(keel_device *){NULL}), KEEL_OK);
    assert_contains(keel_last_error(), settings[i][0]);
    assert_contains(keel_last_error(), settings[i][1]);
    close_scope(scope);
  }
}

static void restore_affinity(void *processors) {
  assert_int_equal(sched_setaffinity(0, sizeof(cpu_set_t), processors), 0);
}

TEST(the_default_thread_count_respects_affinity) {
  cpu_set_t *allowed = NEW(cpu_set_t), *one = NEW(cpu_set_t);
  assert_int_equal(sched_getaffinity(0, sizeof *allowed, allowed), 0);
  defer(restore_affinity, allowed);
  CPU_SET(sched_getcpu(), one);
  restore_affinity(one);
  assert_int_equal(threads_with("KEEL_THREADS", NULL), 1);
}

TEST(each_listed_instruction_set_can_be_chosen_and_the_first_is_the_default) {
  keel_facts *facts = device_facts(open_host(1));
  char *rest = NULL;
  const char *isa = strtok_r(case_text("%s", text_fact(facts, "isas")), " ", &rest);
  assert_string_equal(text_fact(facts, "isa"), isa);
  for (; isa; isa = strtok_r(NULL, " ", &rest)) {
    assert_string_equal(text_fact(device_facts(open_device("host", ATTRS(text_attr("isa", isa)))), "isa"), isa);
  }
  assert_int_not_equal(keel_device_open("host", ATTRS(text_attr("isa", "mmx")), &(keel_device *){NULL}), KEEL_OK);
  assert_contains(keel_last_error(), text_fact(facts, "isas"));
}
