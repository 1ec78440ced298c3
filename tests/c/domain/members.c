#include "members.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Gives the case a runtime folder of its own, and contexts that take every core. */
static void set_up_domain(void) {
  set_setting("XDG_RUNTIME_DIR", temporary_folder());
  set_setting("KEEL_THREADS", NULL);
  set_setting("OMP_NUM_THREADS", NULL);
  set_setting("KEEL_DOMAIN", NULL);
}

const char *board_path(void) { return case_text("%s/keel/" DOMAIN ".board", getenv("XDG_RUNTIME_DIR")); }

keel_device *join(void) { return open_device("host", ATTRS(text_attr("domain", DOMAIN))); }

int board_segment(void) {
  struct {
    char magic[8];
    uint32_t version;
    int32_t segment;
  } header = {0};
  const int file = open(board_path(), O_RDONLY);
  if (file < 0) return -1;
  const bool whole = read(file, &header, sizeof header) == sizeof header && memcmp(header.magic, "KEELBORD", 8) == 0;
  close(file);
  return whole ? header.segment : -1;
}

char *attach_board(int segment) {
  char *memory = shmat(segment, NULL, 0);
  return (intptr_t)memory == -1 ? NULL : memory;
}

static int be_a_member(bool restless, int counter) {
  atomic_long *commands = mmap(NULL, sizeof *commands, PROT_READ | PROT_WRITE, MAP_SHARED, counter, 0);
  load_library();
  for (keel_status status = KEEL_OK; !status;) {
    keel_device *host = NULL;
    keel_tensor *x = NULL;
    keel_op *op = NULL;
    status = keel_device_open("host", ATTRS(text_attr("domain", DOMAIN)), &host);
    if (!status) status = keel_tensor_create(host, KEEL_F32, SHAPE(512, 1024), NONE, &x);
    if (!status) status = keel_tensor_fill(x, 1, NULL, NULL);
    if (!status) status = keel_op_create(host, "softmax", NONE, &op);
    for (int i = 0; !status && (!restless || i < 3); ++i, ++*commands)
      status = keel_op_run(op, &x, 1, &x, 1, NULL, NULL);
    keel_op_release(op);
    keel_tensor_release(x);
    keel_device_release(host);
  }
  fprintf(stderr, "a member failed: %s\n", keel_last_error());
  return EXIT_FAILURE;
}

static void end_member(void *user) {
  const struct member *member = user;
  kill(member->pid, SIGKILL);
  waitpid(member->pid, NULL, 0);
  munmap(member->commands, sizeof *member->commands);
}

/* It starts this program afresh, since sanitizers allow no threads in the child of a process that has some. */
struct member *start_member(const char *setting, bool restless) {
  struct member *member = NEW(struct member);
  const int counter = memfd_create("commands", 0);
  assert_int_equal(ftruncate(counter, sizeof *member->commands), 0);
  member->commands = mmap(NULL, sizeof *member->commands, PROT_READ | PROT_WRITE, MAP_SHARED, counter, 0);
  char **arguments =
      command_line(NULL, (char *[]){restless ? "restless" : "steady", case_text("%d", counter), (char *)setting, NULL});
  member->pid = fork();
  if (member->pid == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    execv(arguments[0], arguments);
    _exit(EXIT_FAILURE);
  }
  close(counter);
  assert_true(member->pid > 0);
  defer(end_member, member);
  return member;
}

void await_commands(const struct member *member, long more) {
  const long goal = *member->commands + more;
  for (const int64_t start = now_ns(); *member->commands < goal; pause_for(A_MILLISECOND / 10)) {
    if (now_ns() - start > PATIENCE) fail_with("process %d does no work", member->pid);
  }
}

void stop_member(const struct member *member) {
  kill(member->pid, SIGSTOP);
  assert_int_equal(waitpid(member->pid, NULL, WUNTRACED), member->pid);
}

int main(int argc, char **argv) {
  if (argc != 4) return run_cases(set_up_domain);
  putenv(argv[3]);
  return be_a_member(strcmp(argv[1], "restless") == 0, (int)strtol(argv[2], NULL, 10));
}
