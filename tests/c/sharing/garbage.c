/* Bad packets. The case sits between its own importer and exporter, and spoils one packet as it passes it on. */
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "sharing.h"

enum side { IMPORTER, EXPORTER };
enum turn { GREETING, BODY };
#define TOKEN_PREFIX_BYTES 6
#define TOKEN_ADDRESS_BYTES 16

struct packet {
  int64_t words[256];
  ssize_t bytes;
  int descriptor;
};

struct relay {
  int listener, sockets[2];
  enum side side;
  enum turn turn;
  void (*spoil)(struct packet *packet, unsigned *seed);
  unsigned seed;
};

static int socket_at(const char *token, int (*attach)(int, const struct sockaddr *, socklen_t)) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  const int length = sprintf(address.sun_path + 1, "keel/share/%.16s", token + TOKEN_PREFIX_BYTES);
  const int number = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
  if (number < 0) fail_with("cannot make a socket");
  assert_int_equal(attach(number, (struct sockaddr *)&address, offsetof(struct sockaddr_un, sun_path) + 1 + length), 0);
  return number;
}

static int connect_to(int number, const struct sockaddr *address, socklen_t size) {
  return connect(number, address, size);
}

static int listen_at(int number, const struct sockaddr *address, socklen_t size) {
  return bind(number, address, size) || listen(number, 1);
}

static bool pass_on(struct relay *relay, enum side from, int turn) {
  struct packet packet = {.descriptor = -1};
  struct iovec data = {packet.words, sizeof packet.words};
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
  struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  packet.bytes = recvmsg(relay->sockets[from], &message, MSG_CMSG_CLOEXEC);
  if (packet.bytes <= 0) return false;
  unsigned char *slot = CMSG_DATA((struct cmsghdr *)control);
  if (message.msg_controllen) memcpy(&packet.descriptor, slot, sizeof(int));
  if (from == relay->side && turn == (int)relay->turn) relay->spoil(&packet, &relay->seed);
  data.iov_len = packet.bytes;
  memcpy(slot, &packet.descriptor, sizeof(int));
  if (packet.descriptor < 0) message.msg_controllen = 0;
  sendmsg(relay->sockets[!from], &message, MSG_NOSIGNAL);
  if (packet.descriptor >= 0) close(packet.descriptor);
  return true;
}

static void *run_relay(void *argument) {
  struct relay *relay = argument;
  relay->sockets[IMPORTER] = accept(relay->listener, NULL, NULL);
  struct pollfd sides[] = {{relay->sockets[IMPORTER], POLLIN, 0}, {relay->sockets[EXPORTER], POLLIN, 0}};
  for (int turns[2] = {0, 0}; poll(sides, 2, -1) > 0;) {
    const enum side from = sides[IMPORTER].revents ? IMPORTER : EXPORTER;
    if (!pass_on(relay, from, turns[from]++)) break;
  }
  close(relay->sockets[IMPORTER]);
  close(relay->sockets[EXPORTER]);
  close(relay->listener);
  return NULL;
}

/* If the import succeeds, all of the tensor's memory can be read. */
static keel_status import_through(struct relay relay, const char *token) {
  const char *detour = case_text("keel1-%016x%s", getpid(), token + TOKEN_PREFIX_BYTES + TOKEN_ADDRESS_BYTES);
  relay.listener = socket_at(detour, listen_at);
  relay.sockets[EXPORTER] = socket_at(token, connect_to);
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, NULL, run_relay, &relay), 0);
  keel_tensor *tensor = NULL;
  const keel_status status = keel_tensor_import(host, detour, PATIENCE, &tensor);
  assert_int_equal(pthread_join(thread, NULL), 0);
  if (status) return status;
  if (element_count(keep_tensor(tensor)) < 1 << 20) contents(tensor);
  drop(tensor);
  return KEEL_OK;
}

static void change_nothing(struct packet *packet, unsigned *seed) { (void)packet, (void)seed; }

static void cut_short(struct packet *packet, unsigned *seed) { packet->bytes = 1 + rand_r(seed) % (packet->bytes - 1); }

static void lengthen(struct packet *packet, unsigned *seed) { packet->bytes += 1 + rand_r(seed) % 64; }

static void drop_descriptor(struct packet *packet, unsigned *seed) {
  (void)seed;
  close(packet->descriptor);
  packet->descriptor = -1;
}

static void send_memory(struct packet *packet, off_t bytes, int seals) {
  close(packet->descriptor);
  packet->descriptor = memfd_create("spoilt", MFD_ALLOW_SEALING);
  if (ftruncate(packet->descriptor, bytes) != 0 || fcntl(packet->descriptor, F_ADD_SEALS, seals) != 0) abort();
}

static void send_unsealed_memory(struct packet *packet, unsigned *seed) {
  send_memory(packet, (1 << 20) + rand_r(seed) % 64, 0);
}

static void send_too_little_memory(struct packet *packet, unsigned *seed) {
  send_memory(packet, rand_r(seed) % 4, F_SEAL_SHRINK);
}

static void change_a_word_in_use(struct packet *packet, unsigned *seed) {
  static const int64_t values[] = {0, 1, -1, 17, 4096, 1 << 20, INT64_C(17) << 32 | 1, INT64_MAX, INT64_MIN};
  int64_t *word = NULL;
  while (!word || !*word) word = &packet->words[rand_r(seed) % (packet->bytes / sizeof *word)];
  *word = values[rand_r(seed) % COUNT(values)];
}

TEST(a_malformed_packet_from_the_exporter_is_a_protocol_error) {
  struct peer *peer = start_peer("host");
  demand(peer, "create 4096");
  const char *token = demand(peer, "export");
  const int descriptors = descriptor_count();
  assert_ok(import_through((struct relay){.spoil = change_nothing}, token));
  void (*const spoilers[])(struct packet *, unsigned *) = {cut_short, lengthen, drop_descriptor, send_unsealed_memory,
                                                           send_too_little_memory};
  for (unsigned i = 0; i < 2 * COUNT(spoilers); ++i) {
    const struct relay relay = {.side = EXPORTER, .turn = i % 2, .spoil = spoilers[i / 2], .seed = i};
    assert_status(import_through(relay, token), KEEL_PROTOCOL_ERROR);
  }
  assert_int_equal(descriptor_count(), descriptors);
}

TEST(no_reply_makes_a_tensor_that_reaches_outside_its_memory) {
  struct peer *peer = start_peer("host");
  demand(peer, "import %s", token_of(export_tensor(slice(shareable(host, SHAPE(8, 512)), 1, 5, 500, 2), NONE)));
  const char *token = demand(peer, "export read_only");
  int refusals = 0;
  for (unsigned seed = 0; seed < 150; ++seed) {
    const struct relay relay = {.side = EXPORTER, .turn = BODY, .spoil = change_a_word_in_use, .seed = seed};
    const keel_status status = import_through(relay, token);
    if (status) assert_status(status, KEEL_PROTOCOL_ERROR);
    refusals += status != KEEL_OK;
  }
  assert_in_range(refusals, 30, 149);
}

TEST(a_malformed_packet_from_an_importer_fails_that_import_alone) {
  keel_share *share = export_tensor(shareable(host, SHAPE(2)), NONE);
  const char *token = token_of(share);
  const int descriptors = descriptor_count(), silent = socket_at(token, connect_to);
  void (*const spoilers[])(struct packet *, unsigned *) = {cut_short, lengthen, change_a_word_in_use};
  for (unsigned i = 0; i < 10 * COUNT(spoilers); ++i) {
    const struct relay relay = {.side = IMPORTER, .turn = i % 2, .spoil = spoilers[i % 3], .seed = i};
    const keel_status status = import_through(relay, token);
    if (relay.spoil != change_a_word_in_use) assert_status(status, KEEL_PEER_LOST);
  }
  assert_floats(import_tensor(host, token), FLOATS(0, 1));
  close(silent);
  assert_soon(descriptor_count() == descriptors);
}

TEST(another_user_is_refused_by_both_sides) {
  const char *own = token_of(export_tensor(shareable(host, SHAPE(2)), NONE));
  struct peer *peer = start_peer("host");
  need(peer, "become_user 12345");
  assert_peer_fails(peer, KEEL_PERMISSION_DENIED, "user 12345", "import %s", own);

  /* An importer that makes no check of its own is not even greeted. */
  demand(peer, "create 1");
  const int number = socket_at(demand(peer, "export"), connect_to);
  char byte;
  assert_int_equal(read(number, &byte, 1), 0);
  close(number);
}
