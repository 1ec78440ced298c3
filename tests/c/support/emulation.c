#include "emulation.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "runner.h"

#define ROBUST_FUTEXES "robust futexes, by which a peer's death is known"
#define SECCOMP "seccomp filters"
#define THREADS_AFTER_FORK "a way to start threads in the child of a process that has some"

static const struct {
  const char *cases, *lacks;
} beyond_emulator[] = {
    {"a_death_*", ROBUST_FUTEXES},
    {"a_killed_rank_*", ROBUST_FUTEXES},
    {"*_notices_a_death*", ROBUST_FUTEXES},
    {"tensors_outlast_their_group_and_peers", ROBUST_FUTEXES},
    {"a_child_can_open_the_host_anew_*", THREADS_AFTER_FORK},
    {"children_work_exit_or_unload_*", THREADS_AFTER_FORK},
    {"a_thousand_rounds_*", "the speed to translate the library a thousand times"},
    {"waiting_for_a_live_exporter_wakes_no_thread", "futex_waitv"},
    {"reserved_calls_from_new_threads_make_no_allocation_or_system_call", SECCOMP},
    {"a_realtime_context_does_not_wait_for_more_urgent_work", SECCOMP},
    {"*_where_the_kernel_refuses_to_copy_it", SECCOMP},
};

static char *emulator(void) { return getenv("MESON_EXE_WRAPPER"); }

bool is_emulated(void) { return emulator() != NULL; }

void skip_if_beyond_emulator(const char *name) {
  for (size_t i = 0; is_emulated() && i < COUNT(beyond_emulator); ++i) {
    if (fnmatch(beyond_emulator[i].cases, name, 0) == 0) skip_because("qemu-user lacks %s", beyond_emulator[i].lacks);
  }
}

char **command_line(const char *program, char *const arguments[]) {
  size_t count = 0;
  while (arguments[count]) ++count;
  char **line = case_memory((count + 3) * sizeof *line), **next = line;
  if (is_emulated()) *next++ = emulator();
  *next++ = program ? (char *)program : realpath("/proc/self/exe", case_memory(PATH_MAX));
  memcpy(next, arguments, count * sizeof *line);
  return line;
}
