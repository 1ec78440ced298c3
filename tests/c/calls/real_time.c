/* What a call must not do once it is reserved. Each case is run a second time to show that it could have failed. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../host/workload.h"
#include "calls.h"

static _Thread_local int allocations;

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
static void need_plain_build(void) { skip_because("a sanitizer has malloc, and makes system calls of its own"); }
#else
static void need_plain_build(void) {}

/* NOLINTBEGIN(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name): glibc's names. */
void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t bytes);
void *__libc_realloc(void *memory, size_t bytes);
void *__libc_memalign(size_t alignment, size_t bytes);

#pragma GCC visibility push(default)
void *malloc(size_t bytes) { return ++allocations, __libc_malloc(bytes); }
void *calloc(size_t count, size_t bytes) { return ++allocations, __libc_calloc(count, bytes); }
void *realloc(void *memory, size_t bytes) { return ++allocations, __libc_realloc(memory, bytes); }
void *aligned_alloc(size_t alignment, size_t bytes) { return ++allocations, __libc_memalign(alignment, bytes); }
int posix_memalign(void **out, size_t alignment, size_t bytes) { return !(*out = aligned_alloc(alignment, bytes)); }
#pragma GCC visibility pop
/* NOLINTEND(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name) */
#endif

/* From now on, any system call that this thread makes kills the process, but for the one that ends it. */
static bool forbid_system_calls(void) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
  };
  const struct sock_fprog filter = {COUNT(rules), rules};
  return prctl(PR_SET_DUMPABLE, 0) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

enum { CALLERS = 4, CALLS = 1200 }; /* Past the thousand calls after which timing is sampled. */
enum { CLEAN, NOT_SET_UP, CALL_FAILED, ALLOCATED, MADE_A_SYSTEM_CALL = 128 + SIGSYS };

struct trial {
  const char *path;
  keel_attr option;
  int callers;
  bool reserved, beside_urgent_work;
  keel_op *op;
  atomic_int started, finished;
  struct rows rows[CALLERS];
};

/* A thread that Keel has never seen, which calls with more layouts than an operator caches unasked. */
static void *call_under_watch(void *argument) {
  struct trial *trial = argument;
  struct rows *rows = &trial->rows[trial->started++];
  if (trial->reserved && !forbid_system_calls()) _exit(NOT_SET_UP); /* Otherwise malloc might be caught for those. */
  allocations = 0;
  for (int call = 0; call < CALLS; ++call) {
    if (call_on(trial->op, rows, call < MOST_ROWS ? call + 1 : 1) != KEEL_OK) _exit(CALL_FAILED);
    if (allocations > 0) _exit(ALLOCATED);
  }
  if (++trial->finished == trial->callers) _exit(CLEAN);
  for (;;) call_on(trial->op, rows, 1);
}

static keel_status occupy_for_ever(void *entered, keel_status status) {
  sem_post(entered);
  pause();
  return status;
}

/* It has every core, and outranks the calls. */
static bool start_urgent_work(void) {
  static sem_t entered;
  keel_device *host = NULL;
  keel_queue *queue = NULL;
  return sem_init(&entered, 0, 0) == 0 &&
         keel_device_open("host", ATTRS(int_attr("threads", 1024)), &host) == KEEL_OK &&
         keel_queue_create(host, ATTRS(int_attr("priority", 10)), &queue) == KEEL_OK &&
         keel_queue_occupy(queue, occupy_for_ever, &entered, NULL) == KEEL_OK && await_post(&entered);
}

static int run_trial(void *argument) {
  struct trial *trial = argument;
  keel_device *host = NULL;
  trial->op = load_network(trial->path, trial->option, &host);
  if (!trial->op || (trial->beside_urgent_work && !start_urgent_work())) return NOT_SET_UP;
  for (int64_t count = 1; count <= (trial->reserved ? MOST_ROWS : 1); ++count) {
    if (reserve_for(host, trial->op, trial->rows, count) != KEEL_OK) return NOT_SET_UP;
  }
  for (int i = 0; i < trial->callers; ++i) pthread_create(&(pthread_t){0}, NULL, call_under_watch, trial);
  sleep(PATIENCE / A_SECOND);
  return CALL_FAILED;
}

static struct trial *new_trial(keel_attr option, int callers) {
  need_plain_build();
  struct trial *trial = NEW(struct trial);
  trial->path = save_network();
  trial->option = option;
  trial->callers = callers;
  trial->reserved = true;
  return trial;
}

TEST(reserved_calls_from_new_threads_make_no_allocation_or_system_call) {
  struct trial *trial = new_trial(int_attr("callers", CALLERS), CALLERS);
  assert_int_equal(in_child(run_trial, trial), CLEAN);
  trial->reserved = false;
  trial->callers = 1;
  assert_int_equal(in_child(run_trial, trial), ALLOCATED);
}

TEST(a_realtime_context_does_not_wait_for_more_urgent_work) {
  struct trial *trial = new_trial(int_attr("realtime", 1), 1);
  trial->beside_urgent_work = true;
  assert_int_equal(in_child(run_trial, trial), CLEAN);
  trial->option = int_attr("realtime", 0);
  assert_int_equal(in_child(run_trial, trial), MADE_A_SYSTEM_CALL);
}

static void *count_allocations_of_workload(void *workload) {
  allocations = 0;
  const keel_status status = start_workload(workload, NULL);
  return status == KEEL_OK && allocations == 0 ? workload : NULL;
}

TEST(no_family_of_kernels_allocates_in_a_new_thread) {
  need_plain_build();
  struct workload workload = new_workload(open_host(1));
  for (int planned = 0; planned <= 1; ++planned) {
    pthread_t thread;
    void *clean = NULL;
    assert_int_equal(pthread_create(&thread, NULL, count_allocations_of_workload, &workload), 0);
    assert_int_equal(pthread_join(thread, &clean), 0);
    assert_int_equal(clean != NULL, planned);
  }
}

TEST(a_reserved_call_that_must_be_scheduled_allocates_nothing_either) {
  need_plain_build();
  keel_device *host = NULL;
  keel_op *op = keep_op(load_network(save_network(), int_attr("priority", 5), &host));
  new_queue(keep_device(host), ATTRS(int_attr("priority", 0)));
  struct rows *rows = NEW(struct rows);
  assert_ok(reserve_for(host, op, rows, 3));
  allocations = 0;
  assert_ok(call_on(op, rows, 3));
  assert_int_equal(allocations, 0);
}
