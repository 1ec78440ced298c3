/* A host that loads Keel, works and unloads it, again and again. */
#include <malloc.h>

#include "guest.h"

struct census {
  int64_t threads, descriptors, mappings, mapped_bytes, heap_bytes;
};

static struct census counted;

/* Freed blocks in a thread's cache count as in use. With the cache full, they always count the same. */
static void fill_the_cache_of_blocks(void) {
  for (size_t bytes = 8; bytes <= 1032; bytes += 16) {
    void *volatile blocks[32];
    for (size_t i = 0; i < COUNT(blocks); ++i) blocks[i] = malloc(bytes);
    for (size_t i = 0; i < COUNT(blocks); ++i) free(blocks[i]);
  }
}

static void count_holdings(void) {
  fill_the_cache_of_blocks();
  const struct mallinfo2 heap = mallinfo2();
  counted = (struct census){.threads = thread_count(),
                            .descriptors = descriptor_count(),
                            .mapped_bytes = -(int64_t)mallinfo2().arena,
                            .heap_bytes = (int64_t)(heap.uordblks + heap.hblkhd)};
  char *rest = read_file("/proc/self/maps", NULL);
  for (char *line; (line = strtok_r(rest, "\n", &rest)); ++counted.mappings) {
    const uint64_t start = strtoull(line, &line, 16);
    counted.mapped_bytes += (int64_t)(strtoull(line + 1, NULL, 16) - start);
  }
}

static struct census take_census(void) {
  run_and_tidy_up(count_holdings);
  return counted;
}

/*
 * Names what has grown. The C library keeps the stacks of as many threads as ever ran at once, so there is some slack.
 * It is less than 1,000 rounds of the smallest leak: a page, or a block of 32 bytes.
 */
static const char *growth_since(struct census before) {
  const struct census now = take_census();
  const char *grown = "";
#define NOTE(what, slack)               \
  if (now.what > before.what + (slack)) \
  grown = case_text("%s " #what "+%lld", grown, (long long)(now.what - before.what))
  NOTE(threads, 0);
  NOTE(descriptors, 0);
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) /* They hold freed memory back. */
  NOTE(mappings, 16);
  NOTE(mapped_bytes, 3 << 20);
  NOTE(heap_bytes, 8000);
#endif
  return grown;
}

static void set_default_attributes(void *attributes) { pthread_setattr_default_np(attributes); }

/* A stack of 8 MiB or an arena of 64, which the C library may add in any round, would hide a leak of pages. */
static void keep_the_c_library_small(void) {
  pthread_attr_t *usual = NEW(pthread_attr_t), small;
  assert_int_equal(pthread_getattr_default_np(usual), 0);
  defer(set_default_attributes, usual);
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 512 << 10);
  set_default_attributes(&small);
}

__attribute__((constructor)) static void use_one_arena(void) { mallopt(M_ARENA_MAX, 1); }

static void assert_no_growth_over(int rounds, void (*round)(void)) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  const int warm_up = 1;
  rounds = 5;
#else
  const int warm_up = 10;
  keep_the_c_library_small();
#endif
  for (int i = 0; i < warm_up; ++i) run_and_tidy_up(round);
  const struct census before = take_census();
  for (int i = 0; i < rounds; ++i) run_and_tidy_up(round);
  assert_string_equal(growth_since(before), "");
}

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
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  skip_because("it leaves memory to the sanitizer");
#endif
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
