#include "ranks.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum { MOST_RANKS = 16 };

struct member me;

static struct {
  atomic_int stage;
  _Atomic int64_t death_time;
} *states;

keel_group *join_group(keel_device *device, const char *name, int32_t rank, int32_t size, const keel_attr *options,
                       size_t count) {
  keel_group *group = NULL;
  assert_ok(keel_group_join(device, name, rank, size, options, count, PATIENCE, &group));
  return keep_group(group);
}

void barrier(void) { assert_ok(keel_group_barrier(me.group, NULL, NULL)); }

void reach_stage(int stage) { states[me.rank].stage = stage; }

bool has_reached_stage(int32_t rank, int stage) { return states[rank].stage >= stage; }

void await_stage(int32_t rank, int stage) { assert_soon(has_reached_stage(rank, stage)); }

int64_t death_time(int32_t rank) { return states[rank].death_time; }

void die(void) {
  states[me.rank].death_time = now_ns();
  raise(SIGKILL);
  abort();
}

static _Noreturn void be_rank(void (*body)(void), bool joins) {
  let_faults_kill();
  setenv("CMOCKA_TEST_ABORT", "1", true);
  setvbuf(stdout, NULL, _IONBF, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  alarm(2 * PATIENCE / A_SECOND);
  settle_threads();

  const int threads = thread_count(), descriptors = descriptor_count();
  void *scope = open_scope();
  me.device = open_host(1);
  if (joins) me.group = join_group(me.device, me.name, me.rank, me.size, NONE);
  body();
  close_scope(scope);
  assert_int_equal(thread_count(), threads);
  assert_int_equal(descriptor_count(), descriptors);
  assert_false(is_mapped("/memfd:keel"));
  _exit(EXIT_SUCCESS);
}

static void fork_ranks(int32_t size, void (*body)(void), bool joins) {
  static int runs;
  assert_in_range(size, 1, MOST_RANKS);
  states = mmap(NULL, MOST_RANKS * sizeof *states, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  assert_ptr_not_equal(states, MAP_FAILED);
  me = (struct member){.size = size, .name = case_text("test-%d-%d", getpid(), ++runs)};
  pid_t pids[MOST_RANKS] = {0};
  fflush(NULL);
  for (me.rank = 0; me.rank < size; ++me.rank) {
    pids[me.rank] = fork();
    if (pids[me.rank] == 0) be_rank(body, joins);
    assert_true(pids[me.rank] > 0);
  }

  const char *failure = NULL;
  for (int32_t left = size; left > 0; --left) {
    int status = 0;
    const pid_t ended = wait(&status);
    int32_t rank = 0;
    while (rank < size && pids[rank] != ended) ++rank;
    assert_true(rank < size);
    pids[rank] = 0;
    if (failure || status == 0 || death_time(rank)) continue;
    failure = case_text("rank %d of %d ended with %s %d", rank, size, WIFEXITED(status) ? "status" : "signal",
                        WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
    for (int32_t other = 0; other < size; ++other) {
      if (pids[other]) kill(pids[other], SIGKILL);
    }
  }
  munmap(states, MOST_RANKS * sizeof *states);
  if (failure) fail_with("%s", failure);
}

void run_ranks(int32_t size, void (*body)(void)) { fork_ranks(size, body, true); }

void run_processes(int32_t size, void (*body)(void)) { fork_ranks(size, body, false); }

int main(void) {
  setenv("KEEL_PLUGIN_PATH", PLUGIN_FOLDER, false);
  return run_cases(NULL);
}
