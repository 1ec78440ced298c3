#include "process.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "emulation.h"
#include "objects.h"

/* PF_EXITING, in the flags field of /proc/PID/stat. */
#define THREAD_IS_EXITING 0x4U

struct setting {
  const char *name, *value;
};

int64_t now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * A_SECOND + now.tv_nsec;
}

void pause_for(int64_t ns) { nanosleep(&(struct timespec){ns / A_SECOND, ns % A_SECOND}, NULL); }

int64_t number_setting(const char *name, int64_t preset) {
  const char *setting = getenv(name);
  return setting ? atoll(setting) : preset;
}

unsigned test_seed(void) { return number_setting("KEEL_TEST_SEED", 1); }

static void apply_setting(void *argument) {
  const struct setting *setting = argument;
  assert_int_equal(setting->value ? setenv(setting->name, setting->value, 1) : unsetenv(setting->name), 0);
}

void set_setting(const char *name, const char *value) {
  struct setting *before = NEW(struct setting);
  *before = (struct setting){name, getenv(name) ? case_text("%s", getenv(name)) : NULL};
  defer(apply_setting, before);
  apply_setting(&(struct setting){name, value});
}

static void return_to(void *folder) {
  assert_int_equal(chdir(folder), 0);
  free(folder);
}

void change_folder(const char *folder) {
  defer(return_to, get_current_dir_name());
  assert_int_equal(chdir(folder), 0);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
  (void)info, (void)kind, (void)place;
  return remove(path);
}

static void remove_folder(void *folder) { assert_int_equal(nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0); }

const char *temporary_folder(void) {
  char *folder = case_text("%s/temporary-XXXXXX", BUILD_FOLDER);
  assert_non_null(mkdtemp(folder));
  defer(remove_folder, folder);
  return folder;
}

const char *write_file(const char *folder, const char *name, const void *data, size_t bytes) {
  const char *path = case_text("%s/%s", folder, name);
  FILE *file = fopen(path, "wb");
  if (!file) fail_with("cannot write %s", path);
  const size_t written = fwrite(data, 1, bytes, file);
  assert_int_equal(fclose(file), 0);
  assert_int_equal(written, bytes);
  return path;
}

/* Files in /proc have no size to ask for. Gives NULL if the file cannot be opened. */
static char *try_reading(const char *path, size_t *out_bytes) {
  const int file = open(path, O_RDONLY);
  if (file < 0) return NULL;
  char *data = NULL;
  FILE *collected = open_memstream(&data, out_bytes);
  char block[4096];
  for (ssize_t bytes; (bytes = read(file, block, sizeof block)) > 0;) fwrite(block, 1, bytes, collected);
  close(file);
  fclose(collected);
  defer(free, data);
  return data;
}

char *read_file(const char *path, size_t *out_bytes) {
  size_t bytes = 0;
  char *data = try_reading(path, out_bytes ? out_bytes : &bytes);
  if (!data) fail_with("cannot read %s", path);
  return data;
}

const char *copy_file(const char *source, const char *folder, const char *name) {
  size_t bytes = 0;
  const char *data = read_file(source, &bytes);
  return write_file(folder, name, data, bytes);
}

static void *do_nothing(void *unused) { return unused; }

void settle_threads(void) {
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, NULL, do_nothing, NULL), 0);
  assert_int_equal(pthread_join(thread, NULL), 0);
}

static int count_threads(int *out_running) {
  glob_t threads;
  assert_int_equal(glob("/proc/self/task/*/stat", 0, NULL, &threads), 0);
  int count = 0;
  *out_running = 0;
  for (size_t i = 0; i < threads.gl_pathc; ++i) {
    size_t bytes = 0;
    const char *stat = try_reading(threads.gl_pathv[i], &bytes);
    unsigned flags = THREAD_IS_EXITING;
    char state = 0;
    if (stat && bytes) sscanf(strrchr(stat, ')'), ") %c %*d %*d %*d %*d %*d %u", &state, &flags);
    *out_running += state == 'R' || state == 'D';
    count += !(flags & THREAD_IS_EXITING);
  }
  globfree(&threads);
  return count;
}

int thread_count(void) {
  int running = 0, count = count_threads(&running);
  /* The emulator lets a thread be joined before it has begun to exit. */
  for (int tries = 0; is_emulated() && running > 1 && tries < 200; ++tries) {
    usleep(5000);
    count = count_threads(&running);
  }
  return count;
}

int descriptor_count(void) {
  glob_t descriptors;
  assert_int_equal(glob("/proc/self/fd/*", 0, NULL, &descriptors), 0);
  const int count = (int)descriptors.gl_pathc;
  globfree(&descriptors);
  return count;
}

bool is_mapped(const char *path_part) { return strstr(read_file("/proc/self/maps", NULL), path_part) != NULL; }

void let_faults_kill(void) {
  const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
  for (size_t i = 0; i < COUNT(faults); ++i) signal(faults[i], SIG_DFL);
}

int in_child(int (*body)(void *argument), void *argument) {
  fflush(NULL);
  const pid_t child = fork();
  if (child == 0) {
    let_faults_kill();
    alarm(PATIENCE / A_SECOND);
    const int result = body(argument);
    fflush(stdout);
    _exit(result);
  }
  int status = 0;
  assert_int_equal(waitpid(child, &status, 0), child);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static void restore_streams(void *saved) {
  const int *descriptors = saved;
  fflush(NULL);
  for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; ++stream) {
    dup2(descriptors[stream], stream);
    close(descriptors[stream]);
  }
}

const char *printed_by(void (*body)(void)) {
  const char *path = write_file(temporary_folder(), "printed", "", 0);
  const int file = open(path, O_WRONLY);
  if (file < 0) fail_with("cannot open %s", path);
  int *saved = case_memory((STDERR_FILENO + 1) * sizeof *saved);
  fflush(NULL);
  for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; ++stream) {
    saved[stream] = dup(stream);
    dup2(file, stream);
  }
  close(file);
  defer(restore_streams, saved);
  body();
  run_deferred(saved);
  return read_file(path, NULL);
}
