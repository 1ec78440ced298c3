/* Finding and loading plugins and vendor libraries, whole or broken. Every plugin here is a test double. */
#include <keel/driver.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/support.h"

#define MOCK PLUGIN_FOLDER "/keel-driver-mock.so"
#define VARIANTS PLUGIN_FOLDER "/driver-variants.so"
#define RUNTIME PLUGIN_FOLDER "/libmockrt.so"
#define INCOMPLETE_RUNTIME PLUGIN_FOLDER "/libmockrt-incomplete.so"

static const char *folder;

static void search(const char *path) {
  set_setting("KEEL_PLUGIN_PATH", path);
  reload_library();
}

static void set_up(void) {
  folder = temporary_folder();
  set_setting("MOCKRT_HOME", NULL);
  set_setting("KEEL_MOCKRT_PATH", NULL);
  search(case_text("%s:%s", folder, PLUGIN_FOLDER));
}

int main(void) { return run_cases(set_up); }

static const char *plugin_file(const char *driver) { return case_text("keel-driver-%s.so", driver); }

static void install(const char *source, const char *driver) { copy_file(source, folder, plugin_file(driver)); }

static void check_works(const char *name) {
  keel_device *device = open_device(name, NONE);
  keel_tensor *y = zeros(device, SHAPE(2));
  run(compile(increments(2), device, NONE), TENSORS(counting(device, SHAPE(2))), TENSORS(y));
  assert_floats(y, FLOATS(2, 3));
}

/* Both opening and listing must give the reason. */
static void check_unavailable(const char *driver, const char *reason) {
  keel_device *device = POISON;
  assert_fails(keel_device_open(driver, NONE, &device), KEEL_UNAVAILABLE, reason);
  assert_contains(keel_last_error(), driver);
  assert_null(device);
  keel_facts *facts = driver_facts(driver);
  assert_int_equal(int_fact(facts, "available"), 0);
  assert_int_equal(int_fact(facts, "devices"), 0);
  assert_contains(text_fact(facts, "reason"), reason);
  assert_contains(text_fact(facts, "path"), plugin_file(driver));
}

static void check_others_are_unharmed(void) {
  check_works("host");
  check_works("mock");
  assert_true(is_host(open_device("auto", NONE)));
}

static keel_facts *runtime_facts(void) {
  return nested_facts(nested_facts(driver_facts("mock"), "libraries"), "mockrt");
}

static keel_facts *symbol_facts(const char *name) {
  return nested_facts(nested_facts(runtime_facts(), "symbols"), name);
}

TEST(the_list_describes_each_driver_and_where_keel_looked) {
  assert_contains(text_fact(driver_list(), "search_path"), case_text("%s:%s:", folder, PLUGIN_FOLDER));
  keel_facts *host = driver_facts("host"), *mock = driver_facts("mock");
  assert_int_equal(int_fact(host, "available"), 1);
  assert_string_equal(text_fact(host, "path"), "");
  assert_int_equal(int_fact(mock, "available"), 1);
  assert_int_equal(int_fact(mock, "devices"), 2);
  assert_int_equal(int_fact(mock, "run_on_hardware"), 0);
  assert_string_equal(text_fact(mock, "path"), MOCK);
  assert_contains(text_fact(mock, "description"), "test double");
}

TEST(a_device_is_named_by_its_driver_and_index) {
  assert_string_equal(text_fact(device_facts(open_device("mock", NONE)), "name"), "mock:0");
  assert_int_equal(int_fact(device_facts(open_device("mock:1", NONE)), "index"), 1);
  assert_true(is_host(open_device("host:0", NONE)));

  keel_device *device = NULL;
  assert_fails(keel_device_open("mock:2", NONE, &device), KEEL_NOT_FOUND, "mock:2");
  assert_fails(keel_device_open("host:1", NONE, &device), KEEL_NOT_FOUND, "host:1");
  const char *const malformed[] = {"",         ":0",       "mock:",           "mock:-1",
                                   "mock:one", "mock:0:0", "mock:4294967296", "../plugin/mock"};
  for (size_t i = 0; i < COUNT(malformed); ++i) {
    const keel_status status = keel_device_open(malformed[i], NONE, &device);
    if (status != KEEL_NOT_FOUND && status != KEEL_INVALID_ARGUMENT)
      fail_with("'%s' gave %s", malformed[i], keel_status_name(status));
    assert_contains(keel_last_error(), "name");
  }
}

TEST(a_missing_plugin_is_reported_with_the_folders_searched) {
  assert_fails(keel_device_open("absent:0", NONE, &(keel_device *){NULL}), KEEL_NOT_FOUND, "absent");
  assert_contains(keel_last_error(), folder);
  check_others_are_unharmed();
}

TEST(a_plugin_that_needs_a_later_keel_is_reported) {
  install(VARIANTS, "too_new");
  check_unavailable("too_new", "1.999");
  check_others_are_unharmed();
}

/* The dynamic loader maps a file without checking its length, and a process that touches the missing part dies. */
TEST(a_truncated_plugin_is_reported_at_any_length) {
  size_t whole = 0;
  const char *bytes = read_file(MOCK, &whole);
  const size_t lengths[] = {0, 3, 40, 64, 200, 1000, 4096, 5000, 8192, 12288, 16384};
  for (size_t i = 0; i < COUNT(lengths); ++i)
    write_file(folder, plugin_file(case_text("cut%zu", lengths[i])), bytes, lengths[i]);
  for (size_t i = 0; i < COUNT(lengths); ++i) check_unavailable(case_text("cut%zu", lengths[i]), "truncated");
  check_others_are_unharmed();
}

TEST(a_file_that_is_no_library_is_reported) {
  const char *page = case_text("<html>%0999d</html>", 0);
  write_file(folder, plugin_file("page"), page, strlen(page));
  assert_int_equal(mkdir(case_text("%s/%s", folder, plugin_file("folder")), 0700), 0);
  check_unavailable("page", plugin_file("page"));
  assert_int_not_equal(keel_device_open("folder", NONE, &(keel_device *){NULL}), KEEL_OK);
  check_others_are_unharmed();
}

TEST(a_library_without_the_entry_point_is_reported) {
  install(RUNTIME, "symbolless");
  check_unavailable("symbolless", "keel_driver_entry");
  check_others_are_unharmed();
}

TEST(a_plugin_with_no_table_or_too_short_a_one_is_reported) {
  install(VARIANTS, "null_table");
  install(VARIANTS, "too_short");
  check_unavailable("null_table", "table");
  check_unavailable("too_short", "table");
  check_others_are_unharmed();
}

TEST(a_table_without_a_required_slot_is_reported_by_that_slot) {
#define SLOT(name) {#name, offsetof(keel_driver, name)}
  const struct {
    const char *name;
    size_t offset;
  } slots[] = {
      SLOT(device_count), SLOT(device_open),     SLOT(device_close),   SLOT(context_close), SLOT(allocate),
      SLOT(deallocate),   SLOT(stream_create),   SLOT(stream_destroy), SLOT(upload),        SLOT(download),
      SLOT(fence_record), SLOT(fence_wait),      SLOT(fence_destroy),  SLOT(supports),      SLOT(prepare),
      SLOT(plan),         SLOT(program_destroy), SLOT(plan_destroy),   SLOT(launch),
  };
#undef SLOT
  for (size_t i = 0; i < COUNT(slots); ++i) install(VARIANTS, case_text("without_%zu", slots[i].offset));
  for (size_t i = 0; i < COUNT(slots); ++i) check_unavailable(case_text("without_%zu", slots[i].offset), slots[i].name);
  check_others_are_unharmed();
}

TEST(a_longer_table_from_a_later_release_works) {
  install(VARIANTS, "longer");
  check_works("longer");
}

TEST(a_table_that_ends_before_its_optional_slots_works) {
  install(VARIANTS, "shorter");
  check_works("shorter");
}

TEST(a_driver_without_contexts_works_and_takes_no_options) {
  install(VARIANTS, "plain");
  check_works("plain");
  assert_refused(keel_device_open("plain", ATTRS(int_attr("slice", 1)), &(keel_device *){NULL}), "options");
}

TEST(auto_picks_only_a_driver_that_has_run_on_hardware) {
  assert_true(is_host(open_device("auto", NONE)));
  assert_int_equal(int_fact(symbol_facts("mockrt_set_device"), "calls"), 0);
}

TEST(auto_prefers_such_a_driver_to_the_host) {
  install(VARIANTS, "hardware");
  assert_string_equal(text_fact(device_facts(open_device("auto", NONE)), "name"), "hardware:0");
}

TEST(auto_falls_back_to_the_host_when_that_drivers_runtime_is_absent) {
  install(VARIANTS, "hardware");
  set_setting("KEEL_MOCKRT_PATH", folder);
  assert_true(is_host(open_device("auto", NONE)));
}

TEST(the_first_folder_wins_and_no_plugin_replaces_the_host) {
  install(MOCK, "mock");
  install(MOCK, "host");
  assert_contains(text_fact(driver_facts("mock"), "path"), folder);
  assert_string_equal(text_fact(driver_facts("host"), "path"), "");
  assert_int_equal(int_fact(device_facts(open_host(1)), "host_memory"), 1);
}

TEST(a_search_path_is_read_as_people_type_it) {
  const char *spaced = case_text("%s/my plugins", folder);
  assert_int_equal(mkdir(spaced, 0700), 0);
  assert_int_equal(symlink(MOCK, case_text("%s/%s", spaced, plugin_file("linked"))), 0);
  search(case_text(":%s/absent::%s/:", folder, spaced));
  check_works("linked");
}

TEST(nothing_is_loaded_from_the_working_folder) {
  install(MOCK, "nearby");
  copy_file(INCOMPLETE_RUNTIME, folder, "libmockrt.so");
  change_folder(folder);
  search(".::" PLUGIN_FOLDER);
  assert_status(keel_device_open("nearby", NONE, &(keel_device *){NULL}), KEEL_NOT_FOUND);
  assert_string_equal(text_fact(runtime_facts(), "path"), RUNTIME);
}

TEST(a_plugin_is_loaded_only_when_it_is_asked_for) {
  install(MOCK, "lazy");
  check_works("host");
  assert_false(is_mapped(plugin_file("lazy")));
  check_works("lazy");
  assert_true(is_mapped(plugin_file("lazy")));
}

TEST(vendor_symbols_may_be_optional_or_go_by_older_names) {
  assert_string_equal(text_fact(symbol_facts("mockrt_launch"), "found_as"), "mockrt_launch");
  assert_string_equal(text_fact(symbol_facts("mockrt_fence_wait_v2"), "found_as"), "mockrt_fence_wait");
  assert_string_equal(text_fact(symbol_facts("mockrt_get_usage"), "found_as"), "mockrt_get_usage");
  assert_string_equal(text_fact(symbol_facts("mockrt_chip_name"), "found_as"), "");
  assert_string_equal(text_fact(device_facts(open_device("mock", NONE)), "chip"), "unknown");
}

TEST(vendor_calls_are_counted_and_timed) {
  check_works("mock");
  assert_int_equal(int_fact(symbol_facts("mockrt_launch"), "calls"), 2);
  assert_true(int_fact(symbol_facts("mockrt_launch"), "total_ns") > 0);
  assert_int_equal(int_fact(symbol_facts("mockrt_inject"), "calls"), 0);
}

TEST(a_vendor_folder_may_start_with_a_variable) {
  const char *lib = case_text("%s/lib", folder);
  assert_int_equal(mkdir(lib, 0700), 0);
  const char *copy = copy_file(RUNTIME, lib, "libmockrt.so");
  set_setting("MOCKRT_HOME", folder);
  assert_string_equal(text_fact(runtime_facts(), "path"), copy);
  check_works("mock");
}

static void check_runtime_is_unusable(const char *reason) {
  set_setting("KEEL_MOCKRT_PATH", folder);
  check_unavailable("mock", reason);
  assert_string_equal(text_fact(runtime_facts(), "path"), "");
  assert_contains(text_fact(runtime_facts(), "searched"), folder);
  assert_contains(text_fact(runtime_facts(), "reason"), reason);
  check_works("host");
}

TEST(an_absent_vendor_library_disables_only_its_driver) { check_runtime_is_unusable("libmockrt.so"); }

TEST(a_vendor_library_that_lacks_a_required_symbol_disables_only_its_driver) {
  copy_file(INCOMPLETE_RUNTIME, folder, "libmockrt.so");
  check_runtime_is_unusable("mockrt_launch");
}

TEST(a_truncated_vendor_library_disables_only_its_driver) {
  write_file(folder, "libmockrt.so", read_file(RUNTIME, NULL), 8192);
  check_runtime_is_unusable("truncated");
}

static void *open_and_list(void *status) {
  keel_device *device = NULL;
  keel_facts *facts = NULL;
  *(keel_status *)status = keel_device_open("mock", NONE, &device) | keel_driver_list(&facts);
  keel_facts_release(facts);
  keel_device_release(device);
  return NULL;
}

TEST(many_threads_may_be_first_to_load_a_plugin) {
  pthread_t threads[8];
  keel_status statuses[COUNT(threads)];
  for (size_t i = 0; i < COUNT(threads); ++i)
    assert_int_equal(pthread_create(&threads[i], NULL, open_and_list, &statuses[i]), 0);
  for (size_t i = 0; i < COUNT(threads); ++i) assert_int_equal(pthread_join(threads[i], NULL), 0);
  for (size_t i = 0; i < COUNT(threads); ++i) assert_ok(statuses[i]);
}
