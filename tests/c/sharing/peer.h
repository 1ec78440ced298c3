/* Another process, which does as it is told. peer_main.c lists the commands. */
#ifndef TESTS_SHARING_PEER_H
#define TESTS_SHARING_PEER_H

#include <unistd.h>

#include "../support/support.h"

struct peer {
  pid_t pid; /* 0 once it has been waited for. */
  FILE *orders, *answers;
  const char *text; /* Of its last answer: a result, or the message of a failure. */
};

/* It is killed when the case ends. */
struct peer *start_peer(const char *device_name);
/* Does not wait for an answer. */
void tell(struct peer *peer, const char *format, ...) __attribute__((format(printf, 2, 3)));
keel_status hear(struct peer *peer);
#define ask(peer, ...) (tell(peer, __VA_ARGS__), hear(peer))
/* Gives the result of a command that must succeed. */
#define demand(peer, ...) answer_with(peer, ask(peer, __VA_ARGS__), KEEL_OK, "")
#define assert_peer_fails(peer, status, part, ...) answer_with(peer, ask(peer, __VA_ARGS__), status, part)
const char *answer_with(struct peer *peer, keel_status got, keel_status expected, const char *part);
/* Has it release everything and return from main(). */
void finish_peer(struct peer *peer);
/* Gives the signal that ended it. */
int kill_peer(struct peer *peer);
/* With SIGSTOP. */
void stop_peer(struct peer *peer);
/* Skips the case if the command fails. */
void need(struct peer *peer, const char *command);

/* An f32 tensor that holds 0, 1, 2, ... */
keel_tensor *shareable(keel_device *device, const int64_t *shape, size_t rank);
keel_share *export_tensor(keel_tensor *tensor, const keel_attr *options, size_t count);
keel_share *export_event(keel_event *event, const keel_attr *options, size_t count);
const char *token_of(keel_share *share);
int64_t share_fact(keel_share *share, const char *name);
keel_tensor *import_tensor(keel_device *device, const char *token);
keel_event *import_event(const char *token);

/* For what Keel's thread does soon after an importer has gone. */
#define assert_soon(condition)                                                  \
  for (const int64_t until = now_ns() + PATIENCE; !(condition); usleep(1000)) { \
    if (now_ns() > until) fail_with("`%s` did not come true", #condition);      \
  }

#endif
