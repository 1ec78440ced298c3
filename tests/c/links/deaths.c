/* Peers that die or stop. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "links.h"

enum phase { CONNECTING, TRANSFERRING, CLOSING, PHASES };
#define TORN (-1)
#define LONGEST (2 * MIB)

struct round {
  enum phase phase;  /* Where the survivor is. */
  enum phase target; /* The kill comes this long after that one starts. */
  int64_t delay, started[PHASES + 1];
  sem_t due;
  pid_t victim;
  _Atomic int64_t killed;
};

static void enter(struct round *round, enum phase phase) {
  round->started[round->phase = phase] = now_ns();
  if (phase == round->target) sem_post(&round->due);
}

/* Both sides run this: messages of each kind both ways at once, and a close that has some left to deliver. */
static keel_status converse(keel_link *link, struct round *round) {
  static const int64_t sizes[] = {8, 5000, 60000, LARGE, 0, LONGEST, 100, MIB};
  static unsigned char source[LONGEST], target[LONGEST];
  keel_status status = KEEL_OK;
  write_pattern(source, LONGEST, 1);
  enter(round, TRANSFERRING);
  for (size_t i = 0; i < COUNT(sizes) && status == KEEL_OK; ++i) {
    /* A message in two pieces takes another path than one that lies together. */
    const keel_piece parts[] = {MEMORY(source, i % 2 ? sizes[i] : sizes[i] / 2),
                                MEMORY(source + sizes[i] / 2, sizes[i] - sizes[i] / 2)};
    keel_event *event = NULL;
    memset(target, 0, sizes[i]);
    status = keel_link_send(link, i, parts, i % 2 ? 1 : 2, NULL, NULL);
    if (status == KEEL_OK) {
      status =
          finish(keel_link_receive(link, i, KEEL_TAG_EXACT, PIECES(MEMORY(target, LONGEST)), NULL, &event), &event);
    }
    if (status == KEEL_OK && memcmp(target, source, sizes[i]) != 0) status = TORN;
  }
  if (status != KEEL_OK) return status;
  enter(round, CLOSING);
  return keel_link_close(link, PATIENCE);
}

PEER(be_killed) {
  if (*argument) {
    keel_listener *warm_up = NULL; /* Loads the transport, which is no part of connecting. */
    keel_listener_create(any_address, NONE, &warm_up);
    keel_listener_release(warm_up);
    puts("ready");
  }
  keel_link *link = *argument ? connect_as_peer(argument) : accept_as_peer();
  if (link) converse(link, &(struct round){.target = PHASES});
  pause();
  return 0;
}

static void *kill_when_due(void *argument) {
  struct round *round = argument;
  sem_wait(&round->due);
  pause_for(round->delay);
  round->killed = now_ns();
  kill(round->victim, SIGKILL);
  return NULL;
}

/* Nothing tells a listener of a process that died before it had connected, so that counts as not found. */
static keel_status await_link(keel_event *event, bool accepts, struct round *round, keel_link **out_link) {
  keel_status status = keel_event_link(event, accepts ? 0 : PATIENCE, out_link);
  while (accepts && status == KEEL_TIMEOUT) {
    if (round->killed && now_ns() > round->killed + 5 * MILLISECOND) return KEEL_NOT_FOUND;
    status = keel_event_link(event, MILLISECOND, out_link);
  }
  return status;
}

static keel_status survive(struct round *round, bool accepts) {
  void *scope = open_scope();
  keel_listener *listener = accepts ? new_listener(NONE) : NULL;
  struct peer *peer = spawn_peer("be_killed", accepts ? address_of(listener) : "");
  const char *line = read_line(peer);
  round->victim = peer->pid;
  sem_init(&round->due, 0, 0);
  pthread_t killer;
  assert_int_equal(pthread_create(&killer, NULL, kill_when_due, round), 0);
  enter(round, CONNECTING);
  keel_link *link = NULL;
  keel_status status = await_link(accepts ? start_accept(listener) : start_connect(line, 0), accepts, round, &link);
  if (link) status = converse(keep_link(link), round);
  round->started[PHASES] = now_ns();
  sem_post(&round->due);
  pthread_join(killer, NULL);
  assert_int_equal(exit_status(peer), 128 + SIGKILL);
  close_scope(scope);
  return status;
}

TEST(a_peer_that_is_killed_at_any_moment_is_an_error_within_a_second) {
  struct round *calm = NEW(struct round);
  calm->target = PHASES;
  assert_ok(survive(calm, false));

  const int64_t kills = number_setting("KEEL_TEST_KILLS", 12);
  int64_t failures[PHASES] = {0}, slowest = 0;
  uint64_t random = 5;
  /* On a busy machine the first kills may all come too late. */
  for (int64_t i = 0; i < kills || (slowest == 0 && i < 300); ++i) {
    struct round *round = NEW(struct round);
    round->target = i % PHASES;
    round->delay = next_random(&random) % (calm->started[round->target + 1] - calm->started[round->target]);
    round->delay >>= next_random(&random) % 4;
    /* To a caller over HCCL, a listener that has died looks like a slow one. */
    const keel_status status = survive(round, i / PHASES % 2 || (is_hccl() && round->target == CONNECTING));
    if (status == KEEL_OK) continue; /* The kill came after the end. */
    if (status != KEEL_PEER_LOST && !(status == KEEL_NOT_FOUND && round->phase == CONNECTING)) {
      fail_with("round %ld gave %s in phase %d", i, status == TORN ? "a torn message" : keel_status_name(status),
                round->phase);
    }
    const int64_t noticed = round->started[PHASES] - round->killed;
    assert_in_range(noticed, 0, SECOND);
    slowest = noticed > slowest ? noticed : slowest;
    ++failures[round->phase];
  }
  assert_true(slowest > 0);
  if (getenv("KEEL_TEST_KILLS")) {
    fprintf(stderr,
            "# %ld kills: %ld errors while connecting, %ld while transferring, %ld while closing; the slowest after "
            "%.1f ms\n",
            kills, failures[CONNECTING], failures[TRANSFERRING], failures[CLOSING], (double)slowest / MILLISECOND);
  }
}

PEER(accept_and_idle) {
  (void)argument;
  keel_listener *listener = NULL;
  const char *address = NULL;
  if (keel_listener_create(any_address, NONE, &listener) || keel_listener_address(listener, &address)) return 1;
  puts(address);
  pause();
  return 0;
}

static void stop(struct peer *peer) {
  assert_int_equal(kill(peer->pid, SIGSTOP), 0);
  assert_int_equal(waitpid(peer->pid, NULL, WUNTRACED), peer->pid);
}

TEST(a_stopped_peer_ends_waits_by_their_timeouts_and_its_death_ends_the_rest) {
  if (is_hccl()) skip_because("HCCL allows a process one link to an address");
  struct peer *peer = spawn_peer("accept_and_idle", "");
  const char *address = read_line(peer);
  keel_link *closing = link_from(start_connect(address, 0)), *polled = link_from(start_connect(address, 0));
  stop(peer);
  assert_fails(keel_event_wait(start_connect(address, 20 * MILLISECOND), PATIENCE), KEEL_PEER_LOST, "no answer");
  keel_event *connecting = start_connect(address, KEEL_FOREVER), *probe = start_probe(polled, 0);
  send_pattern(closing, 0, 8);
  assert_status(keel_link_close(closing, A_MOMENT), KEEL_TIMEOUT);

  assert_int_equal(kill(peer->pid, SIGKILL), 0);
  keel_status status = KEEL_TIMEOUT;
  for (const int64_t end = now_ns() + SECOND; status == KEEL_TIMEOUT && now_ns() < end;)
    status = keel_event_wait(probe, 0);
  assert_status(status, KEEL_PEER_LOST);
  assert_status(keel_link_close(closing, SECOND), KEEL_PEER_LOST);
  assert_status(keel_event_wait(connecting, SECOND), KEEL_PEER_LOST);
}
