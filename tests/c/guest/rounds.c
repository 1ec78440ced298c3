/* A host that loads Keel, works and unloads it, again and again. */
#include "census.h"
#include "guest.h"

static void load_work_and_unload(void) {
  load_library();
  work_everywhere();
  unload_library();
}

TEST(a_thousand_rounds_leave_no_thread_descriptor_mapping_or_memory) {
  assert_no_growth_over(1000, load_work_and_unload);
  assert_false(is_mapped("libkeel.so"));
}

#ifdef WITH_UCX
static void use_a_tcp_link(void) { use_a_link("tcp://127.0.0.1:0"); }

static void load_and_use_the_network(void) {
  load_library();
  run_and_tidy_up(use_a_tcp_link);
  unload_library();
}

/* The plugin and UCX stay loaded, and must forget the copy that has gone. */
TEST(a_transports_plugin_serves_one_load_after_another) { assert_no_growth_over(20, load_and_use_the_network); }
#endif

static const char *second_copy;

static void visit_the_pinned_driver(void) {
  use_library(load_copy(second_copy));
  work_on(open_device("pinned", NONE));
}

/* Keel's own plugins can never be unloaded. */
TEST(a_second_copy_that_comes_and_goes_reuses_its_image_of_a_pinned_driver) {
  const char *folder = temporary_folder();
  second_copy = copy_of_library();
  copy_file(PLUGIN_FOLDER "/pinned-driver.so", folder, "keel-driver-pinned.so");
  set_setting("KEEL_PLUGIN_PATH", folder);
  work_on(open_device("pinned", NONE));
  assert_no_growth_over(20, visit_the_pinned_driver);
}

TEST(the_census_sees_each_kind_of_leak) {
  if (IS_SANITIZED) skip_because("it leaves memory to the sanitizer");
  struct census before = take_census();
  keel_device *host = open_host(4);
  work_on(host);
  for (int i = 0; i < 20; ++i) offer_tensor(host);
  const char *grown = growth_since(before);
  assert_contains(grown, "threads");
  assert_contains(grown, "descriptors");
  assert_contains(grown, "mappings");

  before = take_census();
  for (int i = 0; i < 1000; ++i) case_memory(1);
  assert_contains(growth_since(before), "heap_bytes");
  before = take_census();
  keel_tensor *pages = NULL;
  assert_ok(keel_tensor_create(host, KEEL_U8, SHAPE(1000, 4096), ATTRS(int_attr("shareable", 1)), &pages));
  keep_tensor(pages);
  assert_contains(growth_since(before), "mapped_bytes");
}
