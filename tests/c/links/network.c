/* What tcp:// does with strangers, garbage and its own ways of sending, on loopback. */
#include <arpa/inet.h>
#include <errno.h>
#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "links.h"

/* The wire format, written out again so that a change to it is noticed. */
struct greeting {
  char name[8];
  uint64_t version, challenge, answer;
};
enum { MESSAGE = 1, OFFER, FETCH, DATA, DONE, RELEASE };
struct frame {
  uint32_t kind, bytes;
  uint64_t number, tag, control;
};
struct place {
  uint64_t address, bytes;
};
#define A_MESSAGE UINT64_C(0x6B4C000100000001)
#define UCX_MAGIC UINT64_C(0xCAFEBABE12345678)

static keel_listener *listener;
static struct sockaddr_in port;

static void close_socket(void *number) { close(*(int *)number); }

static int *keep_socket(int number) {
  assert_true(number >= 0);
  int *kept = NEW(int);
  *kept = number;
  defer(close_socket, kept);
  const struct timeval patience = {.tv_sec = PATIENCE / A_SECOND};
  setsockopt(number, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  return kept;
}

static void start_listening(void) {
  listener = new_listener(NONE);
  const long number = strtol(strrchr(address_of(listener), ':') + 1, NULL, 10);
  port = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(number), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

/* `a` is the caller. */
static struct pair connect_pair(void) {
  keel_link *caller = link_from(start_connect(address_of(listener), PATIENCE));
  return (struct pair){caller, link_from(start_accept(listener))};
}

static void assert_works(struct pair pair) {
  send_pattern(pair.a, 1, KIB);
  expect_pattern(pair.b, 1, KIB);
}

static int *call_port(void) {
  int *stranger = keep_socket(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  assert_int_equal(connect(*stranger, (struct sockaddr *)&port, sizeof port), 0);
  return stranger;
}

static void assert_hung_up_on(int stranger) {
  char ignored[256];
  ssize_t bytes = 0;
  while ((bytes = recv(stranger, ignored, sizeof ignored, 0)) > 0) continue;
  assert_true(bytes == 0 || errno == ECONNRESET);
}

static void fill_randomly(void *data, size_t bytes, unsigned *seed) {
  for (size_t i = 0; i < bytes; ++i) ((unsigned char *)data)[i] = rand_r(seed) >> 8;
}

/* Writes what UCX takes for one of its messages into the socket of the caller, behind that link's back. */
static void forge(struct pair pair, const void *data, uint32_t bytes) {
  keel_facts *facts = NULL;
  assert_ok(keel_link_facts(pair.b, &facts));
  const long callers_port = strtol(strrchr(text_fact(keep_facts(facts), "peer_address"), ':') + 1, NULL, 10);
  unsigned char *wire = case_memory(5 + bytes);
  memcpy(wire + 1, &bytes, 4);
  memcpy(wire + 5, data, bytes);
  for (int number = 0; number < 1024; ++number) {
    struct sockaddr_in own = {0};
    if (getsockname(number, (struct sockaddr *)&own, &(socklen_t){sizeof own}) != 0) continue;
    if (own.sin_family != AF_INET || ntohs(own.sin_port) != callers_port) continue;
    assert_int_equal(send(number, wire, 5 + bytes, MSG_NOSIGNAL), 5 + bytes);
    return;
  }
  fail_with("the caller's socket was not found");
}

TEST(garbage_on_the_port_costs_only_its_own_connection) {
  start_listening();
  const struct pair bystander = connect_pair();
  const int descriptors = descriptor_count();
  unsigned seed = 1;
  for (int round = 0; round < 200; ++round) {
    int *stranger = call_port();
    struct {
      struct greeting greeting;
      char more[4000];
    } garbage;
    fill_randomly(&garbage, sizeof garbage, &seed);
    if (round % 5 == 1) memcpy(&garbage, &(uint64_t){UCX_MAGIC}, 8);
    if (round % 5 >= 2) memcpy(garbage.greeting.name, "KEEL-UCX", 8);
    if (round % 5 >= 3) garbage.greeting.version = 1;
    if (round % 5 == 4) { /* An echo. */
      assert_int_equal(recv(*stranger, &garbage, 24, MSG_WAITALL), 24);
      garbage.greeting.answer = garbage.greeting.challenge;
    }
    const size_t bytes = rand_r(&seed) % (round % 2 ? sizeof garbage : 40);
    send(*stranger, &garbage, bytes, MSG_NOSIGNAL);
    if (bytes < sizeof garbage.greeting) shutdown(*stranger, SHUT_WR);
    assert_hung_up_on(*stranger);
    run_deferred(stranger);
  }
  assert_int_equal(descriptor_count(), descriptors);
  assert_works(bystander);
  assert_works(connect_pair());
}

TEST(silent_strangers_neither_pile_up_nor_block_the_door) {
  start_listening();
  enum { KEPT = 256, MORE = 20 };
  int strangers[KEPT + MORE];
  const int64_t started = now_ns();
  for (int i = 0; i < KEPT + MORE; ++i) strangers[i] = *call_port();
  for (int i = 0; i < MORE; ++i) assert_hung_up_on(strangers[i]);
  assert_true(now_ns() - started >= SECOND / 2); /* A crowd of real callers gets its time to answer. */
  assert_works(connect_pair());
}

static void restore_limit(void *limit) { setrlimit(RLIMIT_NOFILE, limit); }

TEST(a_listener_outlasts_a_shortage_of_descriptors_without_spinning) {
  start_listening();
  const int stranger = *keep_socket(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  assert_works(connect_pair());
  struct rlimit *limit = NEW(struct rlimit);
  getrlimit(RLIMIT_NOFILE, limit);
  defer(restore_limit, limit);
  setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, limit->rlim_max});
  const int connected = connect(stranger, (struct sockaddr *)&port, sizeof port);
  const clock_t started = clock();
  usleep(100000);
  const clock_t used = clock() - started;
  run_deferred(limit);

  assert_int_equal(connected, 0);
  assert_in_range(used, 0, CLOCKS_PER_SEC / 50);
  struct greeting greeting;
  assert_int_equal(recv(stranger, &greeting, 24, MSG_WAITALL), 24);
  assert_works(connect_pair());
}

TEST(a_server_that_is_not_keel_fails_the_connect) {
  start_listening();
  const struct greeting newer = {"KEEL-UCX", 2, 0, 0};
  const struct greeting recorded = {"KEEL-UCX", 1, 0, 0};
  const struct {
    const void *says;
    size_t bytes;
    keel_status status;
    const char *message;
  } servers[] = {
      {"SSH-2.0\r\n", 9, KEEL_PROTOCOL_ERROR, "not a Keel listener"},
      {&newer, 24, KEEL_PROTOCOL_ERROR, "version 2"},
      {&recorded, 32, KEEL_PROTOCOL_ERROR, "greeting is wrong"},
      {&recorded, 12, KEEL_PEER_LOST, "hung up"},
  };
  const int server = *keep_socket(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  struct sockaddr_in own = {.sin_family = AF_INET, .sin_addr = port.sin_addr};
  assert_int_equal(bind(server, (struct sockaddr *)&own, sizeof own) | listen(server, 1), 0);
  getsockname(server, (struct sockaddr *)&own, &(socklen_t){sizeof own});
  for (size_t i = 0; i < COUNT(servers); ++i) {
    keel_event *connected = start_connect(case_text("tcp://127.0.0.1:%d", ntohs(own.sin_port)), PATIENCE);
    const int caller = *keep_socket(accept4(server, NULL, NULL, SOCK_CLOEXEC));
    send(caller, servers[i].says, servers[i].bytes, MSG_NOSIGNAL);
    shutdown(caller, SHUT_WR);
    assert_fails(keel_event_wait(connected, PATIENCE), servers[i].status, servers[i].message);
  }
}

TEST(a_bad_frame_fails_its_link_alone) {
  start_listening();
  const struct frame fetch = {FETCH, 0, 1, 0, 0};
  const struct {
    const char *message;
    uint32_t bytes;
    struct frame frames[3];
  } forgeries[] = {
      {"part of a header", 31, {{MESSAGE, 0, 0, 0, A_MESSAGE}}},
      {"unknown kind", 32, {{0, 0, 0, 0, 0}}},
      {"frame of the wrong size", 40, {{MESSAGE, 9, 0, 0, A_MESSAGE}}},
      {"offer of the wrong size", 32, {{OFFER, 0, 100, 0, A_MESSAGE}}},
      {"offer of the wrong size", 32, {{OFFER, 0, UINT64_MAX, 0, A_MESSAGE}}},
      {"not on offer", 32, {{FETCH, 0, 2, 0, 0}}},
      {"not on offer", 32, {{DATA, 0, 1, 0, 0}}},
      {"not on offer", 32, {{DONE, 0, 1, 0, 0}}},
      {"not on offer", 32, {{RELEASE, 0, 0, 0, 0}}},
      {"fetch that is not valid", 64, {fetch, fetch}},
      {"fetch that is not valid", 40, {{FETCH, 8, 1, 0, 0}}},
      /* What follows these two is a place, whose size is in `number`. */
      {"fetch of the wrong size", 48, {{FETCH, sizeof(struct place), 1, 0, 0}, {0, 0, LARGE + 1, 0, 0}}},
      {"fetch of the wrong size", 48, {{FETCH, sizeof(struct place), 1, 0, 0}, {0, 0, LARGE - 1, 0, 0}}},
      {"still moving", 64, {fetch, {RELEASE, 0, 1, 0, 0}}},
      {"signal", 32, {{MESSAGE, 0, 0, 0, 42}}},
  };
  const struct pair bystander = connect_pair();
  void *offered = case_memory(LARGE);
  for (size_t i = 0; i < COUNT(forgeries); ++i) {
    const struct pair pair = connect_pair();
    keel_event *sent = start_send(pair.b, 0, offered, LARGE);
    forge(pair, forgeries[i].frames, forgeries[i].bytes);
    assert_fails(keel_event_wait(sent, PATIENCE), KEEL_PROTOCOL_ERROR, forgeries[i].message);
  }
  assert_works(bystander);
}

TEST(random_frames_fail_their_link_alone) {
  start_listening();
  const struct pair bystander = connect_pair();
  unsigned seed = 2;
  for (int round = 0; round < 100; ++round) {
    void *scope = open_scope();
    const struct pair pair = connect_pair();
    struct frame frames[8];
    fill_randomly(frames, sizeof frames, &seed);
    for (int i = 0; i < round % 8; ++i) {
      frames[i] = (struct frame){1 + rand_r(&seed) % 6, rand_r(&seed) % 2 * 32, rand_r(&seed) % 3, 1, A_MESSAGE};
    }
    keel_event *probed = start_probe(pair.b, 0);
    forge(pair, frames, sizeof frames - 1);
    assert_status(keel_event_wait(probed, PATIENCE), KEEL_PROTOCOL_ERROR);
    close_scope(scope);
  }
  assert_works(bystander);
}

TEST(a_burst_arrives_in_order_though_its_sender_never_waits) {
  enum { MESSAGES = 600 };
  const struct pair pair = new_pair(NONE);
  unsigned char *data = pattern(5000, 1);
  for (int i = 0; i < MESSAGES; ++i) {
    assert_ok(keel_link_send(pair.a, i, PIECES(MEMORY(data, 1 + i * 37 % 5000)), NULL, NULL));
  }
  unsigned char *received = case_memory(5000);
  for (int i = 0; i < MESSAGES; ++i) {
    keel_event *event = NULL;
    assert_ok(keel_link_receive(pair.b, 0, KEEL_TAG_ANY, PIECES(MEMORY(received, 5000)), NULL, &event));
    assert_envelope(keep_event(event), KEEL_OK, i, 1 + i * 37 % 5000);
    assert_memory_equal(received, data, 1 + i * 37 % 5000);
  }
}

TEST(a_message_is_written_straight_into_large_pieces_whatever_its_own) {
  enum { PAGES = 1000, PAGE = 3000, BYTES = PAGES * PAGE, CUT = 700001 };
  const struct pair pair = new_pair(NONE);
  unsigned char *sent = pattern(BYTES, 2);
  unsigned char *spread = case_memory(2 * (size_t)BYTES);
  keel_piece *pages = case_memory(PAGES * sizeof *pages);
  for (size_t i = 0; i < PAGES; ++i) pages[i] = MEMORY(memcpy(spread + 2 * i * PAGE, sent + i * PAGE, PAGE), PAGE);
  unsigned char *head = case_memory(CUT + 1);
  unsigned char *tail = case_memory(BYTES);
  keel_event *event = NULL;
  assert_ok(keel_link_send(pair.a, 0, pages, PAGES, NULL, NULL));
  assert_ok(keel_link_receive(pair.b, 0, KEEL_TAG_ANY, PIECES(MEMORY(head, CUT), MEMORY(tail, BYTES)), NULL, &event));
  assert_envelope(keep_event(event), KEEL_OK, 0, BYTES);
  assert_memory_equal(head, sent, CUT);
  assert_memory_equal(tail, sent + CUT, BYTES - CUT);
  assert_int_equal(head[CUT] | tail[BYTES - CUT], 0);
}
