#include "runner.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "awkward.h"
#include "emulation.h"
#include "library.h"

#define MAX_CASES 512

struct test_case {
  const char *name;
  void (*body)(void);
};

struct action {
  struct action *earlier;
  void (*run)(void *argument);
  void *argument;
};

static struct test_case cases[MAX_CASES];
static size_t case_count;
static void (*set_up_case)(void);
static struct action *actions, *allocations;
static char skip_reason[512];

void add_case(const char *name, void (*body)(void)) {
  if (case_count == MAX_CASES) abort();
  cases[case_count++] = (struct test_case){name, body};
}

bool has_case(const char *name) {
  for (size_t i = 0; i < case_count; ++i) {
    if (strcmp(cases[i].name, name) == 0) return true;
  }
  return false;
}

void skip_because(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(skip_reason, sizeof skip_reason, format, arguments);
  va_end(arguments);
  skip();
  abort();
}

void fail_at(const char *file, int line, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vprintf(format, arguments);
  va_end(arguments);
  putchar('\n');
  _fail(file, line);
  abort();
}

static void push(struct action **list, void (*run)(void *), void *argument) {
  struct action *action = malloc(sizeof *action);
  if (!action) abort();
  *action = (struct action){*list, run, argument};
  *list = action;
}

static void pop_and_run(struct action **link) {
  const struct action action = **link;
  free(*link);
  *link = action.earlier;
  action.run(action.argument);
}

void defer(void (*action)(void *argument), void *argument) { push(&actions, action, argument); }

void run_deferred(void *argument) {
  struct action **link = &actions;
  while (*link && (*link)->argument != argument) link = &(*link)->earlier;
  if (!*link) fail_with("nothing is deferred for %p", argument);
  pop_and_run(link);
}

static void do_nothing(void *unused) { (void)unused; }

void *open_scope(void) {
  defer(do_nothing, NULL);
  return actions;
}

void close_scope(void *scope) {
  while (actions != scope) pop_and_run(&actions);
}

void *case_memory(size_t bytes) {
  void *memory = calloc(1, bytes ? bytes : 1);
  if (!memory) abort();
  push(&allocations, free, memory);
  return memory;
}

void run_and_tidy_up(void (*body)(void)) {
  const struct action *earlier = allocations;
  void *scope = open_scope();
  body();
  close_scope(scope);
  pop_and_run(&actions); /* The scope's own mark. */
  while (allocations != earlier) pop_and_run(&allocations);
}

char *case_text(const char *format, ...) {
  char *text = NULL;
  va_list arguments;
  va_start(arguments, format);
  const int length = vasprintf(&text, format, arguments);
  va_end(arguments);
  if (length < 0) abort();
  push(&allocations, free, text);
  return text;
}

static void run_body(void **state) {
  skip_if_beyond_emulator(((const struct test_case *)*state)->name);
  load_library();
  if (getenv("KEEL_TEST_AWKWARD_HOST")) be_an_awkward_host();
  if (set_up_case) set_up_case();
  ((const struct test_case *)*state)->body();
}

static int tidy_up(void **state) {
  (void)state;
  while (actions) pop_and_run(&actions);
  while (allocations) pop_and_run(&allocations);
  return 0;
}

/* cmocka 1.1 reports a skip as "not ok" and without its reason, so its own output only serves to explain a failure. */
static bool run_case(FILE *report, size_t number, struct test_case *test_case) {
  FILE *output = fdopen(memfd_create("output", 0), "r");
  if (!output || dup2(fileno(output), STDOUT_FILENO) < 0) abort();
  skip_reason[0] = '\0';
  const struct CMUnitTest tests[] = {{test_case->name, run_body, NULL, tidy_up, test_case}};
  const bool passed = cmocka_run_group_tests_name(test_case->name, tests, NULL, NULL) == 0;
  fflush(stdout);

  fprintf(report, "%s %zu - %s", passed ? "ok" : "not ok", number, test_case->name);
  fprintf(report, "%s%s\n", passed && *skip_reason ? " # SKIP " : "", passed ? skip_reason : "");
  fflush(report);
  /* Of a failed TAP test, Meson shows only the standard error. */
  if (!passed && fseek(output, 0, SEEK_SET) == 0) {
    for (char line[4096]; fgets(line, sizeof line, output);) fprintf(stderr, "# %s", line);
  }
  fclose(output);
  return passed;
}

int run_cases(void (*set_up)(void)) {
  const int original_output = dup(STDOUT_FILENO);
  FILE *report = original_output < 0 ? NULL : fdopen(original_output, "w");
  if (!report) abort();
  const char *filter = getenv("KEEL_TEST_FILTER");
  set_up_case = set_up;
  cmocka_set_message_output(CM_OUTPUT_TAP);
  size_t count = 0;
  bool passed = true;
  for (size_t i = 0; i < case_count; ++i) {
    if (!filter || fnmatch(filter, cases[i].name, 0) == 0) passed &= run_case(report, ++count, &cases[i]);
  }
  fprintf(report, "1..%zu\n", count);
  fclose(report);
  return passed && count > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
