/*
 * Killing either side. KEEL_TEST_KILLS sets the rounds of each campaign, KEEL_TEST_SEED their moments, and
 * KEEL_TEST_PEER_MIB the memory that a large peer holds.
 */
#include <signal.h>
#include <sys/resource.h>

#include "sharing.h"

struct killer {
  pid_t victim;
  useconds_t delay;
  int64_t struck_ns;
  pthread_t thread;
};

static void *strike(void *argument) {
  struct killer *killer = argument;
  usleep(killer->delay);
  killer->struck_ns = now_ns();
  kill(killer->victim, SIGKILL);
  return NULL;
}

static void join_killer(void *killer) { pthread_join(((struct killer *)killer)->thread, NULL); }

static struct killer *kill_later(const struct peer *peer, useconds_t delay) {
  struct killer *killer = NEW(struct killer);
  *killer = (struct killer){.victim = peer->pid, .delay = delay};
  assert_int_equal(pthread_create(&killer->thread, NULL, strike, killer), 0);
  defer(join_killer, killer);
  return killer;
}

/* Call it when the survivor has just had its error. */
static void assert_noticed_within_a_second(struct killer *killer) {
  const int64_t noticed_ns = now_ns();
  run_deferred(killer);
  assert_in_range(noticed_ns - killer->struck_ns, 0, A_SECOND);
}

static bool is_as_before(int descriptors, int threads) {
  void *scope = open_scope();
  const bool same = descriptor_count() == descriptors && thread_count() == threads && !is_mapped("memfd:keel") &&
                    !is_mapped("memfd:mockrt");
  close_scope(scope);
  return same;
}

static struct peer *start_large_exporter(const char **out_token) {
  struct peer *peer = start_peer("host");
  demand(peer, "grow %d", (int)number_setting("KEEL_TEST_PEER_MIB", 1));
  demand(peer, "create 1");
  *out_token = demand(peer, "promise 1");
  return peer;
}

/* A huge process keeps its sockets for a while after its death. The child keeps them for good. */
TEST(every_importer_notices_a_death_that_leaves_the_sockets_open) {
  const char *token = NULL;
  struct peer *exporter = start_large_exporter(&token), *other = start_peer("host");
  keel_event *events[] = {import_event(token), import_event(token)};
  demand(other, "import_event %s", token);
  demand(exporter, "leave_child");
  struct killer *killer = kill_later(exporter, 0);
  for (size_t i = 0; i < COUNT(events); ++i) assert_status(keel_event_wait(events[i], PATIENCE), KEEL_PEER_LOST);
  assert_peer_fails(other, KEEL_PEER_LOST, "has died", "await");
  assert_noticed_within_a_second(killer);
}

TEST(a_death_before_any_answer_is_noticed_though_the_sockets_stay_open) {
  const char *token = NULL;
  struct peer *exporter = start_large_exporter(&token);
  demand(exporter, "leave_child");
  stop_peer(exporter);
  struct killer *killer = kill_later(exporter, 20000);
  keel_event *event = NULL;
  assert_status(keel_event_import(token, PATIENCE, &event), KEEL_PEER_LOST);
  assert_noticed_within_a_second(killer);
}

static long sleeps_while_waiting(keel_event *event, int64_t ns) {
  struct rusage before, after;
  getrusage(RUSAGE_SELF, &before);
  assert_status(keel_event_wait(event, ns), KEEL_TIMEOUT);
  getrusage(RUSAGE_SELF, &after);
  return after.ru_nvcsw - before.ru_nvcsw;
}

TEST(waiting_for_a_live_exporter_wakes_no_thread) {
#ifdef __SANITIZE_THREAD__
  skip_because("ThreadSanitizer has a thread that wakes ten times a second");
#endif
  struct peer *peer = start_peer("host");
  demand(peer, "create 1");
  keel_event *event = import_event(demand(peer, "promise 1"));
  /* The threads may still be settling at first. Looking ten times a second would never pass. */
  assert_soon(sleeps_while_waiting(event, A_SECOND * 3 / 10) == 1);
}

/* Imports until it fails. What did arrive is whole. */
static keel_status import_until_failure(const char *tensor_token, const char *event_token) {
  for (;;) {
    keel_tensor *tensor = NULL;
    keel_event *event = NULL;
    keel_status status = keel_tensor_import(host, tensor_token, PATIENCE, &tensor);
    if (status) return status;
    assert_floats(keep_tensor(tensor), FLOATS(5, 5, 5));
    drop(tensor);
    status = keel_event_import(event_token, PATIENCE, &event);
    if (status) return status;
    assert_ok(keel_event_release(event));
  }
}

TEST(killing_the_exporter_at_any_moment_is_an_error_in_time_and_leaves_nothing) {
  unsigned seed = test_seed();
  const int descriptors = descriptor_count(), threads = thread_count();
  for (int round = 0; round < number_setting("KEEL_TEST_KILLS", 12); ++round) {
    void *scope = open_scope();
    struct peer *peer = start_peer("host");
    demand(peer, "create 3");
    demand(peer, "fill 5");
    const char *tensor_token = demand(peer, "export"), *event_token = demand(peer, "promise 6");
    keel_tensor *kept = import_tensor(host, tensor_token);
    keel_event *awaited = round % 2 ? import_event(event_token) : NULL;
    tell(peer, "keep_exporting");
    struct killer *killer = kill_later(peer, rand_r(&seed) % 3000);
    const keel_status status = import_until_failure(tensor_token, event_token);
    if (status != KEEL_NOT_FOUND) assert_status(status, KEEL_PEER_LOST);
    if (awaited) assert_status(keel_event_wait(awaited, PATIENCE), KEEL_PEER_LOST);
    assert_noticed_within_a_second(killer);
    kill_peer(peer);
    assert_floats(kept, FLOATS(5, 5, 5));
    assert_null(strstr(read_file("/proc/net/unix", NULL), case_text("keel/share/%.16s", tensor_token + 6)));
    close_scope(scope);
    assert_soon(is_as_before(descriptors, threads));
  }
}

TEST(killing_the_importer_at_any_moment_harms_nobody_and_leaves_nothing) {
  unsigned seed = test_seed();
  const char *const names[] = {"host", "mock"};
  drop(host); /* Or the host would keep its threads. */
  const int descriptors = descriptor_count(), threads = thread_count();
  for (int round = 0; round < number_setting("KEEL_TEST_KILLS", 12); ++round) {
    void *scope = open_scope();
    keel_device *device = open_device(names[round % 2], NONE);
    keel_queue *queue = new_queue(device, NONE);
    keel_tensor *tensor = shareable(device, SHAPE(3));
    assert_ok(keel_queue_suspend(queue, PATIENCE));
    keel_share *share = export_tensor(tensor, NONE);
    const char *event_token = token_of(export_event(submit_fill(queue, tensor, 5), NONE));
    struct peer *peer = start_peer(names[round % 2]);
    demand(peer, "release"); /* It has started. */
    tell(peer, "keep_importing %s %s", token_of(share), event_token);
    usleep(rand_r(&seed) % 3000);
    assert_int_equal(kill_peer(peer), SIGKILL);
    keel_event *event = import_event(event_token);
    assert_ok(keel_queue_resume(queue));
    assert_ok(keel_event_wait(event, PATIENCE));
    assert_floats(import_tensor(device, token_of(share)), FLOATS(5, 5, 5));
    close_scope(scope);
    assert_soon(is_as_before(descriptors, threads));
  }
}
