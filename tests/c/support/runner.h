/* Defines cases, runs them with cmocka, and tidies up after each, whether it passed or not. */
#ifndef TESTS_RUNNER_H
#define TESTS_RUNNER_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
/* cmocka.h needs those first. */
#include <cmocka.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Defines a case. Name it for the promise that it checks. Only the case's own thread may assert. */
#define TEST(name)                                                                     \
  static void name(void);                                                              \
  __attribute__((constructor)) static void add_##name(void) { add_case(#name, name); } \
  static void name(void)

void add_case(const char *name, void (*body)(void));
bool has_case(const char *name);

/*
 * Runs the cases whose names match the glob in KEEL_TEST_FILTER, or all of them, and reports in TAP. Before each, the
 * library is loaded and `set_up`, which may be NULL, is called. Gives the program's exit status.
 */
int run_cases(void (*set_up)(void));

_Noreturn void skip_because(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void fail_at(const char *file, int line, const char *format, ...) __attribute__((format(printf, 3, 4)));
#define fail_with(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)

/* Calls `action(argument)` when the case ends. Actions run last to first. */
void defer(void (*action)(void *argument), void *argument);
/* Runs the latest action that has this argument now. */
void run_deferred(void *argument);
/* Closing a scope runs the actions that were deferred since it was opened. */
void *open_scope(void);
void close_scope(void *scope);

/* Gives zeroed memory that outlasts every deferred action. What Keel's threads may touch goes here, not on the stack.
 */
void *case_memory(size_t bytes);
#define NEW(type) ((type *)case_memory(sizeof(type)))
char *case_text(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Runs `body` in a scope, and then also frees the case memory that it took. */
void run_and_tidy_up(void (*body)(void));

#endif
