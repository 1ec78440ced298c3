/* Fails each request for memory, a thread, a descriptor, disk or a driver's work in turn. See docs/testing.md. */
#include <sys/mman.h>
#include <unistd.h>

#include "scenario.h"

enum { USUAL_SAMPLE = IS_SANITIZED ? 2 : 10, MOST_REPORTS = 10 };

static const char *const resource_names[] = {"memory", "threads", "descriptors", "disk", "driver"};

static void set_up(void) {
  /* There it does not find the plugins that were built with it, which start vendors' libraries and never unload. */
  const char *alone = case_text("%s/libkeel.so", temporary_folder());
  assert_int_equal(symlink(library_path(), alone), 0);
  set_setting("KEEL_TEST_LIBRARY", alone);
  reload_library();
  trial_folder = temporary_folder();
  set_setting("XDG_RUNTIME_DIR", trial_folder);
  set_setting("KEEL_PLUGIN_PATH", BUILD_FOLDER "/faults/:" DEMO_FOLDER);
}

int main(void) { return run_cases(set_up); }

static void (*current_scenario)(void);
static struct fault current_fault;
static int trial_count, report_count;

static void try_current_fault(void) {
  const char *complaint = run_trial(current_scenario, current_fault);
  ++trial_count;
  if (!*complaint) return;
  ++report_count;
  printf("with KEEL_TEST_FAULTS=%s:%lld, failing %s: %s\n", resource_names[current_fault.resource],
         (long long)current_fault.number, current_fault.lasts ? "from then on" : "once", complaint);
}

static void try_both_ways(enum resource resource, int64_t number) {
  for (int lasts = 0; lasts < 2 && report_count < MOST_REPORTS; ++lasts) {
    current_fault = (struct fault){resource, number, lasts};
    run_and_tidy_up(try_current_fault);
  }
}

/* Tries one place from each of so many equal stretches. */
static void try_a_sample(enum resource resource, int64_t sample) {
  const struct requests *requests = usual_requests(resource);
  const int64_t places = requests->place_count;
  unsigned seed = test_seed();
  if (sample > places) sample = places;
  for (int64_t i = 0; i < sample; ++i) {
    const int64_t first = places * i / sample, end = places * (i + 1) / sample;
    try_both_ways(resource, requests->first_from_place[first + rand_r(&seed) % (end - first)]);
  }
}

static void try_as_wanted(enum resource resource, const char *wanted) {
  const char *name = resource_names[resource], *colon = strchr(wanted, ':');
  if (strcmp(wanted, "all") == 0) {
    for (int64_t number = 1; number <= usual_requests(resource)->count; ++number) try_both_ways(resource, number);
  } else if (!colon) {
    try_a_sample(resource, *wanted ? atoll(wanted) : USUAL_SAMPLE);
  } else if (strncmp(wanted, name, strlen(name)) == 0) {
    try_both_ways(resource, atoll(colon + 1));
  }
}

void fail_each_in_turn(void (*scenario)(void)) {
  const char *complaint = run_trial(scenario, (struct fault){0});
  if (*complaint) fail_with("with no fault: %s", complaint);
  const char *wanted = getenv("KEEL_TEST_FAULTS");
  current_scenario = scenario;
  trial_count = report_count = 0;
  for (int i = 0; i < RESOURCE_COUNT; ++i) try_as_wanted(i, wanted ? wanted : "");
  if (trial_count == 0) fail_with("KEEL_TEST_FAULTS: expected all, a count or RESOURCE:NUMBER, got '%s'", wanted);
  if (wanted) fprintf(stderr, "# %d trials\n", trial_count);
  if (report_count > 0) fail_with("%d trials went wrong", report_count);
}

static enum { LEAKS_A_BLOCK, LEAKS_A_HANDLE, LEAKS_A_DESCRIPTOR, LEAKS_A_MAPPING, ABORTS, DIFFERS } planted;

/* Its one flaw shows only when a call fails. */
static void flawed_scenario(void) {
  keel_graph *graph = NULL;
  const bool failed = keel_graph_create(&graph) != KEEL_OK;
  keel_graph_release(graph);
  const bool differs = failed && planted == DIFFERS;
  EXPECT_AS_EVER(&differs, sizeof differs);
  if (!failed) return;
  static void *volatile lost;
  if (planted == LEAKS_A_BLOCK) lost = aligned_alloc(64, 64);
  if (planted == LEAKS_A_HANDLE) keel_graph_create(&graph);
  if (planted == LEAKS_A_DESCRIPTOR) EXPECT(dup(STDERR_FILENO) >= 0);
  if (planted == LEAKS_A_MAPPING) lost = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (planted == ABORTS) abort();
  (void)lost;
}

TEST(a_planted_flaw_is_found) {
  const char *const expected[] = {"leaked 1 blocks",       "blocks",  "leaked 1 descriptors",
                                  "leaked 1 mapped pages", "Aborted", "differ from the usual"};
  for (planted = 0; planted < COUNT(expected); ++planted) {
    assert_string_equal(run_trial(flawed_scenario, (struct fault){0}), "");
    assert_contains(run_trial(flawed_scenario, (struct fault){MEMORY, 1, false}), expected[planted]);
  }
}
