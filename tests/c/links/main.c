/*
 * Usage: links-suite [ADDRESS]
 *
 * ADDRESS asks for a free name or port: "shm:", which is the default, or "tcp://127.0.0.1:0". KEEL_TEST_KILLS and
 * KEEL_TEST_LARGEST_MIB make two cases longer. A peer is this program again: links-suite ADDRESS PEER ARGUMENT.
 */
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "links.h"

const char *any_address = "shm:";

void require_shm(void) {
  if (strncmp(any_address, "shm:", 4) != 0) skip_because("this is about shm: alone");
}

bool is_hccl(void) { return strncmp(any_address, "hccl:", 5) == 0; }

uint64_t next_random(uint64_t *state) {
  uint64_t word = *state += UINT64_C(0x9E3779B97F4A7C15);
  word = (word ^ word >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
  return word ^ word >> 27;
}

void write_pattern(void *data, int64_t bytes, uint64_t seed) {
  uint64_t word = 0;
  int64_t at = 0;
  for (; word = next_random(&seed), at + 8 <= bytes; at += 8) memcpy((char *)data + at, &word, 8);
  if (at < bytes) memcpy((char *)data + at, &word, bytes - at);
}

bool is_pattern(const void *data, int64_t bytes, uint64_t seed) {
  uint64_t word = 0, found = 0;
  int64_t at = 0;
  for (; word = next_random(&seed), at + 8 <= bytes; at += 8) {
    memcpy(&found, (const char *)data + at, 8);
    if (found != word) return false;
  }
  return at == bytes || memcmp((const char *)data + at, &word, bytes - at) == 0;
}

unsigned char *pattern(int64_t bytes, uint64_t seed) {
  unsigned char *data = case_memory(bytes);
  write_pattern(data, bytes, seed);
  return data;
}

keel_listener *new_listener(const keel_attr *options, size_t count) {
  keel_listener *listener = NULL;
  assert_ok(keel_listener_create(any_address, options, count, &listener));
  return keep_listener(listener);
}

const char *address_of(keel_listener *listener) {
  const char *address = NULL;
  assert_ok(keel_listener_address(listener, &address));
  return case_text("%s", address);
}

keel_event *start_accept(keel_listener *listener) {
  keel_event *event = NULL;
  assert_ok(keel_listener_accept(listener, &event));
  return keep_event(event);
}

keel_event *start_connect(const char *address, int64_t timeout_ns) {
  keel_event *event = NULL;
  assert_ok(keel_link_connect(address, NONE, timeout_ns, &event));
  return keep_event(event);
}

keel_link *link_from(keel_event *event) {
  keel_link *link = NULL;
  assert_ok(keel_event_link(event, PATIENCE, &link));
  drop(event);
  return keep_link(link);
}

struct pair new_pair(const keel_attr *options, size_t count) {
  keel_listener *listener = new_listener(options, count);
  keel_link *a = link_from(start_connect(address_of(listener), PATIENCE));
  keel_link *b = link_from(start_accept(listener));
  drop(listener);
  return (struct pair){a, b};
}

int64_t link_fact(keel_link *link, const char *name) {
  keel_facts *facts = NULL;
  assert_ok(keel_link_facts(link, &facts));
  const int64_t value = int_fact(keep_facts(facts), name);
  drop(facts);
  return value;
}

void await_link_fact(keel_link *link, const char *name, int64_t value) {
  for (const int64_t end = now_ns() + PATIENCE; link_fact(link, name) != value && now_ns() < end;)
    pause_for(MILLISECOND);
  assert_int_equal(link_fact(link, name), value);
}

keel_event *start_send(keel_link *link, uint64_t tag, void *data, int64_t bytes) {
  keel_event *event = NULL;
  assert_ok(keel_link_send(link, tag, PIECES(MEMORY(data, bytes)), NULL, &event));
  return keep_event(event);
}

keel_event *start_receive(keel_link *link, uint64_t tag, void *data, int64_t bytes) {
  keel_event *event = NULL;
  assert_ok(keel_link_receive(link, tag, KEEL_TAG_EXACT, PIECES(MEMORY(data, bytes)), NULL, &event));
  return keep_event(event);
}

keel_event *start_probe(keel_link *link, uint64_t tag) {
  keel_event *event = NULL;
  assert_ok(keel_link_probe(link, tag, KEEL_TAG_EXACT, &event));
  return keep_event(event);
}

keel_event *send_pattern(keel_link *link, uint64_t tag, int64_t bytes) {
  return start_send(link, tag, pattern(bytes, tag), bytes);
}

void assert_envelope(keel_event *event, keel_status status, uint64_t tag, int64_t bytes) {
  uint64_t got_tag = ~tag;
  int64_t got_bytes = -1;
  assert_status(keel_event_envelope(event, PATIENCE, &got_tag, &got_bytes), status);
  assert_int_equal(got_tag, tag);
  assert_int_equal(got_bytes, bytes);
}

void expect_pattern(keel_link *link, uint64_t tag, int64_t bytes) {
  unsigned char *data = case_memory(bytes + 1);
  data[bytes] = 0xA5;
  assert_envelope(start_receive(link, tag, data, bytes + 1), KEEL_OK, tag, bytes);
  assert_true(is_pattern(data, bytes, tag));
  assert_int_equal(data[bytes], 0xA5);
}

static struct {
  const char *name;
  int (*body)(const char *argument);
} peers[16];
static size_t peer_count;

void add_peer(const char *name, int (*body)(const char *argument)) {
  if (peer_count == COUNT(peers)) abort();
  peers[peer_count].name = name;
  peers[peer_count++].body = body;
}

int exit_status(struct peer *peer) {
  int status = 0;
  assert_int_equal(waitpid(peer->pid, &status, 0), peer->pid);
  peer->pid = 0;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static void end_peer(void *argument) {
  struct peer *peer = argument;
  if (peer->pid && kill(peer->pid, SIGKILL) == 0) exit_status(peer);
  fclose(peer->output);
}

struct peer *spawn_peer(const char *name, const char *argument) {
  int ends[2];
  assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  struct peer *peer = NEW(struct peer);
  char **arguments = command_line(NULL, (char *[]){(char *)any_address, (char *)name, (char *)argument, NULL});
  assert_int_equal(posix_spawn(&peer->pid, arguments[0], &actions, NULL, arguments, environ), 0);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  peer->output = fdopen(ends[0], "r");
  defer(end_peer, peer);
  return peer;
}

const char *read_line(struct peer *peer) {
  char line[256];
  assert_non_null(fgets(line, sizeof line, peer->output));
  return case_text("%s", line);
}

static keel_link *link_or_null(keel_status status, keel_event **event) {
  keel_link *link = NULL;
  if (status == KEEL_OK) keel_event_link(*event, PATIENCE, &link);
  keel_event_release(*event);
  return link;
}

keel_link *connect_as_peer(const char *address) {
  keel_event *event = NULL;
  return link_or_null(keel_link_connect(address, NONE, 0, &event), &event);
}

keel_link *accept_as_peer(void) {
  keel_listener *listener = NULL;
  const char *address = NULL;
  if (keel_listener_create(any_address, NONE, &listener) || keel_listener_address(listener, &address)) return NULL;
  puts(address);
  keel_event *event = NULL;
  keel_link *link = link_or_null(keel_listener_accept(listener, &event), &event);
  keel_listener_release(listener);
  return link;
}

keel_status finish(keel_status status, keel_event **event) {
  if (status == KEEL_OK) status = keel_event_wait(*event, PATIENCE);
  keel_event_release(*event);
  *event = NULL;
  return status;
}

static int threads_before, descriptors_before;

static void check_nothing_is_left(void *unused) {
  (void)unused;
  assert_int_equal(thread_count(), threads_before);
  assert_int_equal(descriptor_count(), descriptors_before);
  assert_false(is_mapped("/memfd:keel"));
}

static void set_up(void) {
  /* A sanitizer starts a thread of its own with the first, and a transport's libraries stay loaded. */
  static bool warm = false;
  if (!warm) drop(new_listener(NONE));
  warm = true;
  threads_before = thread_count();
  descriptors_before = descriptor_count();
  defer(check_nothing_is_left, NULL);
}

int main(int argc, char **argv) {
  if (argc > 1) any_address = argv[1];
  setenv("KEEL_PLUGIN_PATH", PLUGIN_FOLDER, false);
  if (argc <= 2) return run_cases(set_up);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  setlinebuf(stdout);
  for (size_t i = 0; argc == 4 && i < peer_count; ++i) {
    if (strcmp(peers[i].name, argv[2]) == 0 && load_library()) _exit(peers[i].body(argv[3]));
  }
  fprintf(stderr, "usage: %s [ADDRESS]\n", argv[0]);
  return EXIT_FAILURE;
}
