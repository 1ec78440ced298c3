/* The test's own process: settings, files, threads, mappings and children. Changes are undone when the case ends. */
#ifndef TESTS_PROCESS_H
#define TESTS_PROCESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

int64_t number_setting(const char *name, int64_t preset);
/* KEEL_TEST_SEED, or 1. */
unsigned test_seed(void);

/* Of the monotonic clock. */
int64_t now_ns(void);
void pause_for(int64_t ns);

/* NULL unsets it. */
void set_setting(const char *name, const char *value);
void change_folder(const char *folder);

const char *temporary_folder(void);
/* Writes `folder`/`name`, and gives that path. */
const char *write_file(const char *folder, const char *name, const void *data, size_t bytes);
/* Gives the contents, followed by a NUL. `out_bytes` may be NULL. */
char *read_file(const char *path, size_t *out_bytes);
const char *copy_file(const char *source, const char *folder, const char *name);

/* ThreadSanitizer starts a thread of its own along with a program's first. Call this before counts are compared. */
void settle_threads(void);
/* Threads that have not begun to exit. The kernel can still list a thread just after it has been joined. */
int thread_count(void);
int descriptor_count(void);
bool is_mapped(const char *path_part);

/* For a forked child, in which cmocka's handlers would carry on with the suite. */
void let_faults_kill(void);
/* Runs `body` in a forked child, and gives what it returns; or 128 plus the signal that ended it. It must not assert.
 */
int in_child(int (*body)(void *argument), void *argument);

/* Gives what `body` writes to the standard output and error. */
const char *printed_by(void (*body)(void));

#endif
