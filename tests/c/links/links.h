/* What the cases of links share. Most keep both ends of a link in this process; a peer is another one. */
#ifndef TESTS_LINKS_H
#define TESTS_LINKS_H

#include <sys/types.h>

#include "../support/support.h"

#define KIB INT64_C(1024)
#define MIB (1024 * KIB)
#define MILLISECOND INT64_C(1000000)
#define SECOND (1000 * MILLISECOND)
/* No transport may send this much before it is asked for. */
#define LARGE (256 * KIB + 1)

#define PIECES(...) LIST(const keel_piece, __VA_ARGS__)
#define MEMORY(pointer, count) ((keel_piece){.data = (pointer), .bytes = (count)})
#define WHOLE(whole) ((keel_piece){.tensor = (whole), .bytes = KEEL_WHOLE_TENSOR})

/* Asks for a free name or port. */
extern const char *any_address;
void require_shm(void);
bool is_hccl(void);
/* HCCL cannot tell an address at which nobody listens from a slow one. */
#define NOBODY_LISTENS (is_hccl() ? KEEL_PEER_LOST : KEEL_NOT_FOUND)

uint64_t next_random(uint64_t *state);

/* Bytes that depend on the seed and on their position, so that one out of place shows. */
void write_pattern(void *data, int64_t bytes, uint64_t seed);
bool is_pattern(const void *data, int64_t bytes, uint64_t seed);
unsigned char *pattern(int64_t bytes, uint64_t seed);

struct pair {
  keel_link *a, *b;
};
keel_listener *new_listener(const keel_attr *options, size_t count);
const char *address_of(keel_listener *listener);
keel_event *start_accept(keel_listener *listener);
keel_event *start_connect(const char *address, int64_t timeout_ns);
/* Releases the event, which would keep the link open. */
keel_link *link_from(keel_event *event);
/* The options are `b`'s. */
struct pair new_pair(const keel_attr *options, size_t count);
int64_t link_fact(keel_link *link, const char *name);
void await_link_fact(keel_link *link, const char *name, int64_t value);

keel_event *start_send(keel_link *link, uint64_t tag, void *data, int64_t bytes);
keel_event *start_receive(keel_link *link, uint64_t tag, void *data, int64_t bytes);
keel_event *start_probe(keel_link *link, uint64_t tag);
/* Sends the pattern whose seed is the tag, and receives and checks it. */
keel_event *send_pattern(keel_link *link, uint64_t tag, int64_t bytes);
void expect_pattern(keel_link *link, uint64_t tag, int64_t bytes);
void assert_envelope(keel_event *event, keel_status status, uint64_t tag, int64_t bytes);

/* Defines what a peer does. It must not assert; its result is its exit status. */
#define PEER(name)                                                                     \
  static int name(const char *argument);                                               \
  __attribute__((constructor)) static void add_##name(void) { add_peer(#name, name); } \
  static int name(const char *argument)
void add_peer(const char *name, int (*body)(const char *argument));

struct peer {
  pid_t pid;
  FILE *output;
};
/* It is killed when the case ends, or by drop(). */
struct peer *spawn_peer(const char *name, const char *argument);
const char *read_line(struct peer *peer);
int exit_status(struct peer *peer);
/* For peers: NULL on failure. The second prints the address. */
keel_link *connect_as_peer(const char *address);
keel_link *accept_as_peer(void);
/* Waits for the event, if `status` says that there is one, and releases it. */
keel_status finish(keel_status status, keel_event **event);

#endif
