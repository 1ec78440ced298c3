/* What `shm:` does with garbage, with another user, and where the kernel refuses a single copy. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

#include "links.h"

#define MARK UINT64_C(0x4D41524B4D41524B)
#define NOBODY 65534

/* A ring's slot, as a peer may forge it. */
struct slot {
  _Atomic uint32_t lap;
  uint32_t kind;
  int64_t bytes;
  uint64_t tag, control, id, loan, offset, address;
};

/* Sends a marked message, finds it in the link's shared memory, and gives its slot. The next ones are unwritten. */
static struct slot *last_slot(struct pair pair, uint64_t mark) {
  send_pattern(pair.a, mark, 0);
  expect_pattern(pair.b, mark, 0);
  char *rest = NULL;
  for (char *line = strtok_r(read_file("/proc/self/maps", NULL), "\n", &rest); line;
       line = strtok_r(NULL, "\n", &rest)) {
    void *start = NULL, *end = NULL;
    if (!strstr(line, "/memfd:keel") || !strstr(line, " rw-s ") || sscanf(line, "%p-%p", &start, &end) != 2) continue;
    for (struct slot *slot = start; slot < (struct slot *)end; ++slot) {
      if (slot->tag == mark) return slot;
    }
  }
  fail_with("the link's ring was not found");
}

#define PICK(random, ...) ((const uint64_t[]){__VA_ARGS__}[next_random(random) % COUNT(((uint64_t[]){__VA_ARGS__}))])

/* Well-formed enough to get past the first checks. */
static void forge(struct slot *slot, uint64_t message_control, uint64_t *random) {
  slot->kind = next_random(random) % 8;
  slot->bytes = PICK(random, 0, 0, 0, 1, 33, 64 * KIB, 64 * KIB + 1, LARGE, LARGE, MIB + 1, INT64_MAX, -1, INT64_MIN);
  slot->tag = PICK(random, 0, 1, 1, 2, 4 * MIB, UINT64_MAX);
  slot->control = message_control + PICK(random, 0, 0, 0, 0, 0, 0, -1, 1, 2, 3, 4, 5, 6, 7, MARK);
  slot->id = PICK(random, 0, 1, 1, 2, UINT64_MAX);
  slot->loan = PICK(random, 0, 0, 1, 2, 3, UINT64_MAX);
  slot->offset = PICK(random, 0, MIB, UINT64_MAX);
  slot->address = PICK(random, 0, 0, 8, UINT64_MAX);
  slot->lap = 1;
}

TEST(garbage_in_a_ring_fails_that_link_alone) {
  require_shm();
  const struct pair bystander = new_pair(NONE);
  unsigned char *source = pattern(LARGE, 0), *target = case_memory(LARGE + 1);
  uint64_t random = 9;
  for (uint64_t round = 0; round < 100; ++round) {
    void *scope = open_scope();
    const struct pair pair = new_pair(NONE);
    start_send(pair.b, 0, source, LARGE);
    start_receive(pair.b, 1, target, LARGE);
    struct slot *last = last_slot(pair, MARK + round);
    keel_event *probe = start_probe(pair.b, MARK);
    const int forgeries = round % 4;
    last[forgeries + 1].lap = 77;
    for (int i = forgeries; i > 0; --i) forge(last + i, last->control, &random);
    const keel_status status = keel_event_wait(probe, PATIENCE);
    assert_true(status == KEEL_PROTOCOL_ERROR ||
                (forgeries > 0 && (status == KEEL_PEER_CLOSED || status == KEEL_PEER_LOST)));
    assert_int_equal(target[LARGE], 0);
    close_scope(scope);
  }
  send_pattern(bystander.a, 1, LARGE);
  expect_pattern(bystander.b, 1, LARGE);
}

TEST(a_peer_that_ignores_the_window_is_cut_off) {
  require_shm();
  const struct pair pair = new_pair(ATTRS(int_attr("window_bytes", MIB)));
  struct slot *last = last_slot(pair, MARK);
  for (struct slot *slot = last + 17; slot > last; --slot) {
    slot->kind = last->kind;
    slot->control = last->control;
    slot->bytes = 64 * KIB;
    slot->lap = 1;
  }
  keel_event *probe = NULL;
  const keel_status status = finish(keel_link_probe(pair.b, MARK, KEEL_TAG_EXACT, &probe), &probe);
  assert_fails(status, KEEL_PROTOCOL_ERROR, "more than it may");
  assert_in_range(link_fact(pair.b, "waiting_bytes"), MIB / 2, MIB);
}

static void close_descriptor(void *descriptor) { close((int)(intptr_t)descriptor); }

/* Connects to one of this suite's listeners without Keel. Gives -1 on failure. */
static int raw_socket(const char *address) {
  struct sockaddr_un name = {.sun_family = AF_UNIX};
  const int length = snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "keel/link/%s", address + strlen("shm:"));
  const int raw = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
  if (raw < 0) return -1;
  return connect(raw, (struct sockaddr *)&name, offsetof(struct sockaddr_un, sun_path) + 1 + length) == 0 ? raw : -1;
}

/* Gives how many bytes came before the other end hung up. */
static ssize_t await_hang_up(int raw) {
  char packet[256];
  ssize_t total = 0;
  for (ssize_t got = 0; (got = recv(raw, packet, sizeof packet, 0)) > 0;) total += got;
  return total;
}

TEST(garbage_on_a_listeners_socket_never_reaches_an_accept) {
  require_shm();
  keel_listener *listener = new_listener(NONE);
  keel_event *accepted = start_accept(listener);
  const int silent = raw_socket(address_of(listener));
  assert_true(silent >= 0);
  defer(close_descriptor, (void *)(intptr_t)silent);
  for (int64_t bytes = 1; bytes < 10000; bytes *= 2) {
    const int raw = raw_socket(address_of(listener));
    assert_int_equal(send(raw, pattern(bytes, bytes), bytes, MSG_NOSIGNAL), bytes);
    await_hang_up(raw);
    close(raw);
  }
  assert_status(keel_event_wait(accepted, 0), KEEL_TIMEOUT);
  send_pattern(link_from(start_connect(address_of(listener), 0)), 1, 8);
  expect_pattern(link_from(accepted), 1, 8);
}

PEER(write_garbage_to_the_socket) {
  keel_event *event = NULL;
  if (finish(keel_link_receive(connect_as_peer(argument), 0, KEEL_TAG_ANY, NONE, NULL, &event), &event)) return 1;
  char garbage[24];
  write_pattern(garbage, sizeof garbage, 1);
  for (int descriptor = 3; descriptor < 64; ++descriptor) {
    struct sockaddr_un name = {0};
    const bool connected = getpeername(descriptor, (struct sockaddr *)&name, &(socklen_t){sizeof name - 1}) == 0;
    if (connected && strstr(name.sun_path + 1, argument + strlen("shm:")))
      send(descriptor, garbage, sizeof garbage, MSG_NOSIGNAL);
  }
  pause();
  return 0;
}

TEST(garbage_on_a_links_socket_fails_it) {
  require_shm();
  keel_listener *listener = new_listener(NONE);
  spawn_peer("write_garbage_to_the_socket", address_of(listener));
  keel_link *link = link_from(start_accept(listener));
  keel_event *probe = start_probe(link, 0);
  send_pattern(link, 0, 0);
  assert_fails(keel_event_wait(probe, PATIENCE), KEEL_PROTOCOL_ERROR, "packet");
}

PEER(be_another_user) {
  if (setgid(NOBODY) != 0 || setuid(NOBODY) != 0) return 100;
  keel_event *event = NULL;
  if (finish(keel_link_connect(argument, NONE, PATIENCE, &event), &event) != KEEL_PERMISSION_DENIED) return 101;
  /* Without Keel's own check on this side, the listener's is what refuses. */
  const int raw = raw_socket(argument);
  return raw >= 0 && await_hang_up(raw) == 0 ? 0 : 102;
}

TEST(another_user_is_refused_by_both_sides) {
  require_shm();
  if (geteuid() != 0) skip_because("only root can start a process as another user");
  keel_listener *listener = new_listener(NONE);
  keel_event *accepted = start_accept(listener);
  const int status = exit_status(spawn_peer("be_another_user", address_of(listener)));
  if (status == 100) skip_because("this user namespace has no other user");
  assert_int_equal(status, 0);
  assert_status(keel_event_wait(accepted, 0), KEEL_TIMEOUT);
}

static bool forbid_reading_other_processes(void) {
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT(steps), steps}) == 0;
}

/* A sender that has gone to sleep is read from, where that is allowed. */
static keel_status receive_late(keel_link *link, unsigned char *target) {
  keel_event *event = NULL;
  const keel_status status = finish(keel_link_probe(link, 1, KEEL_TAG_EXACT, &event), &event);
  pause_for(50 * MILLISECOND);
  return status ? status
                : finish(keel_link_receive(link, 1, KEEL_TAG_EXACT, PIECES(MEMORY(target, 3 * MIB)), NULL, &event),
                         &event);
}

PEER(receive_in_a_sandbox) {
  static unsigned char target[3 * MIB];
  if (!forbid_reading_other_processes()) return 100;
  keel_link *link = connect_as_peer(argument);
  return !receive_late(link, target) && is_pattern(target, sizeof target, 1) ? keel_link_close(link, PATIENCE) : 101;
}

TEST(a_large_message_goes_through_the_ring_where_the_kernel_refuses_to_copy_it) {
  require_shm();
  keel_listener *listener = new_listener(NONE);
  struct peer *peer = spawn_peer("receive_in_a_sandbox", address_of(listener));
  keel_event *sent = send_pattern(link_from(start_accept(listener)), 1, 3 * MIB);
  assert_ok(keel_event_wait(sent, PATIENCE));
  assert_int_equal(exit_status(peer), 0);
}

TEST(the_kernel_copies_a_large_message_unless_the_receiver_says_otherwise) {
  require_shm();
  struct iovec word = {&(long){0}, sizeof(long)};
  if (process_vm_readv(getpid(), &word, 1, &word, 1, 0) < 0) skip_because("process_vm_readv is not allowed here");
  for (int64_t single_copy = 0; single_copy < 2; ++single_copy) {
    const struct pair pair = new_pair(ATTRS(int_attr("single_copy", single_copy)));
    unsigned char *target = case_memory(3 * MIB);
    send_pattern(pair.a, 1, 3 * MIB);
    assert_ok(receive_late(pair.b, target));
    assert_true(is_pattern(target, 3 * MIB, 1));
    assert_int_equal(link_fact(pair.b, "kernel_copy_bytes"), single_copy * 3 * MIB);
  }
}
