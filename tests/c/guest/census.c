#include "census.h"

#include <malloc.h>

#include "../support/support.h"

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

struct census take_census(void) {
  run_and_tidy_up(count_holdings);
  return counted;
}

/*
 * The C library keeps the stacks of as many threads as ever ran at once, so there is some slack.
 * It is less than 1,000 rounds of the smallest leak: a page, or a block of 32 bytes.
 */
const char *growth_since(struct census before) {
  const struct census now = take_census();
  const char *grown = "";
#define NOTE(what, slack)               \
  if (now.what > before.what + (slack)) \
  grown = case_text("%s " #what "+%lld", grown, (long long)(now.what - before.what))
  NOTE(threads, 0);
  NOTE(descriptors, 0);
  if (IS_SANITIZED) return grown; /* It holds freed memory back. */
  NOTE(mappings, 16);
  NOTE(mapped_bytes, 3 << 20);
  NOTE(heap_bytes, 8000);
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

void assert_no_growth_over(int rounds, void (*round)(void)) {
  const int warm_up = IS_SANITIZED ? 1 : 10;
  if (IS_SANITIZED) {
    rounds = 5;
  } else {
    keep_the_c_library_small();
  }
  for (int i = 0; i < warm_up; ++i) run_and_tidy_up(round);
  const struct census before = take_census();
  for (int i = 0; i < rounds; ++i) run_and_tidy_up(round);
  assert_string_equal(growth_since(before), "");
}
