/*
 * Several threads make random calls on shared queues, events and operators. Each call may give only the statuses that
 * its header allows, and each thread's own arithmetic must come out right. KEEL_TEST_SEED picks another sequence.
 */
#include "support/support.h"

enum { THREADS = 4, STEPS = 1500, SHARED = 4, ELEMENTS = 600, CHAIN = 3 };

#define BIT(status) (1U << (status))
/* What a shared queue can have failed with. */
#define FAILED (BIT(KEEL_CANCELLED) | BIT(KEEL_OUT_OF_RANGE) | BIT(KEEL_IO_ERROR))
#define SUBMITTING (FAILED | BIT(KEEL_WOULD_BLOCK))
#define WAITING (FAILED | BIT(KEEL_TIMEOUT))

struct world {
  keel_device *device;
  keel_op *chain, *gather;
  keel_tensor *input, *bad_index;
  pthread_mutex_t mutex; /* Guards the two arrays, not the objects in them. */
  keel_queue *queues[SHARED];
  keel_event *events[SHARED];
  atomic_int callbacks_due;
};

struct player {
  struct world *world;
  pthread_t thread;
  unsigned seed;
  keel_queue *own; /* Nobody else touches it, so its work must succeed. */
  keel_tensor *sides[2];
  int runs;
  char complaint[512];
};

#define EXPECT(player, call, also_allowed) expect(player, call, also_allowed, #call)

static keel_status expect(struct player *player, keel_status status, unsigned also_allowed, const char *call) {
  if (!(BIT(status) & (BIT(KEEL_OK) | also_allowed)) && !*player->complaint) {
    snprintf(player->complaint, sizeof player->complaint, "%s gave %s: %s", call, keel_status_name(status),
             keel_last_error());
  }
  return status;
}

static int roll(struct player *player, int sides) { return rand_r(&player->seed) % sides; }

static keel_status settle_callback(void *user, keel_status status) {
  (void)status;
  return --((struct world *)user)->callbacks_due % 16 == 1 ? KEEL_IO_ERROR : KEEL_OK;
}

static void replace_queue(struct player *player) {
  struct world *world = player->world;
  const keel_attr options[] = {int_attr("priority", roll(player, 3) - 1), int_attr("depth", 1 + roll(player, 16)),
                               int_attr("submit_timeout_ns", roll(player, 2) * 20000)};
  keel_queue *fresh = NULL;
  if (EXPECT(player, keel_queue_create(world->device, options, COUNT(options), &fresh), 0)) return;
  pthread_mutex_lock(&world->mutex);
  keel_queue **slot = &world->queues[roll(player, SHARED)], *old = *slot;
  *slot = fresh;
  pthread_mutex_unlock(&world->mutex);
  EXPECT(player, keel_queue_release(old), 0);
}

static void publish(struct player *player, keel_event *event) {
  pthread_mutex_lock(&player->world->mutex);
  keel_event **slot = &player->world->events[roll(player, SHARED)], *old = *slot;
  *slot = event;
  pthread_mutex_unlock(&player->world->mutex);
  EXPECT(player, keel_event_release(old), 0);
}

/* The output is the command's alone, and is released while the command may still be running. */
static void submit_something(struct player *player, keel_queue *queue) {
  struct world *world = player->world;
  keel_tensor *y = NULL;
  keel_event *event = NULL;
  EXPECT(player, keel_tensor_create(world->device, KEEL_F32, SHAPE(ELEMENTS), NONE, &y), 0);
  const int kind = roll(player, 16);
  if (kind == 0) {
    EXPECT(player, keel_op_run(world->gather, TENSORS(world->input, world->bad_index), TENSORS(y), queue, &event),
           SUBMITTING);
  } else if (kind < 4) {
    ++world->callbacks_due;
    if (EXPECT(player, keel_queue_callback(queue, settle_callback, world, &event), SUBMITTING)) --world->callbacks_due;
  } else if (kind < 7) {
    EXPECT(player, keel_tensor_copy(y, world->input, queue, &event), SUBMITTING);
  } else if (kind < 9) {
    EXPECT(player, keel_tensor_fill(y, kind, queue, &event), SUBMITTING);
  } else {
    EXPECT(player, keel_op_run(world->chain, TENSORS(world->input), TENSORS(y), queue, &event), SUBMITTING);
  }
  EXPECT(player, keel_tensor_release(y), 0);
  if (event) publish(player, event);
}

static void advance_own_work(struct player *player) {
  keel_queue *queue = roll(player, 4) ? player->own : NULL;
  if (!queue) EXPECT(player, keel_queue_synchronize(player->own, PATIENCE), 0);
  keel_tensor *from = player->sides[player->runs % 2], *to = player->sides[1 - player->runs % 2];
  ++player->runs;
  EXPECT(player, keel_op_run(player->world->chain, TENSORS(from), TENSORS(to), queue, NULL), 0);
}

static void change_terms(struct player *player, keel_queue *queue) {
  const char *const policies[] = {"priority", "share", "deadline"};
  const keel_attr options[] = {int_attr("priority", roll(player, 3) - 1), int_attr("share", 1 + roll(player, 9)),
                               int_attr("deadline_ns", roll(player, 3) * 100000),
                               real_attr("floor", roll(player, 2) * 0.25),
                               text_attr("policy", policies[roll(player, 3)])};
  if (roll(player, 4) == 0) {
    EXPECT(player, keel_device_configure(player->world->device, options, COUNT(options)), 0);
  } else {
    EXPECT(player, keel_queue_configure(queue, options, COUNT(options) - 1), 0);
  }
}

static void take_step(struct player *player, keel_queue *queue, keel_event *event) {
  const int64_t timeout = roll(player, 2) * 50000;
  switch (roll(player, 27)) {
    case 0:
      replace_queue(player);
      break;
    case 1:
      EXPECT(player, keel_queue_suspend(queue, timeout), BIT(KEEL_TIMEOUT));
      break;
    case 2:
    case 3:
    case 4:
      EXPECT(player, keel_queue_resume(queue), 0);
      break;
    case 5:
    case 6:
    case 7:
      EXPECT(player, keel_queue_reset(queue), 0);
      break;
    case 8:
      EXPECT(player, keel_queue_cancel(queue), 0);
      break;
    case 9:
      EXPECT(player, keel_event_cancel(event), 0);
      break;
    case 10:
      EXPECT(player, keel_queue_wait_event(queue, event), SUBMITTING);
      break;
    case 11:
      EXPECT(player, keel_event_wait(event, timeout), WAITING);
      break;
    case 12:
      EXPECT(player, keel_queue_synchronize(queue, timeout), WAITING);
      break;
    case 13:
      EXPECT(player, keel_device_synchronize(player->world->device, timeout), WAITING);
      break;
    case 16:
      change_terms(player, queue);
      break;
    case 17:
      EXPECT(player, keel_queue_yield(queue, timeout), BIT(KEEL_TIMEOUT) | BIT(KEEL_CANCELLED));
      break;
    case 14:
    case 15:
      advance_own_work(player);
      break;
    default:
      submit_something(player, queue);
  }
}

static void *play(void *argument) {
  struct player *player = argument;
  struct world *world = player->world;
  for (int step = 0; step < STEPS && !*player->complaint; ++step) {
    pthread_mutex_lock(&world->mutex);
    keel_queue *queue = world->queues[roll(player, SHARED)];
    keel_event *event = world->events[roll(player, SHARED)];
    keel_queue_retain(queue);
    keel_event_retain(event);
    pthread_mutex_unlock(&world->mutex);
    take_step(player, queue, event);
    keel_queue_release(queue);
    keel_event_release(event);
  }
  EXPECT(player, keel_queue_synchronize(player->own, PATIENCE), 0);
  return NULL;
}

static void release_shared(void *argument) {
  struct world *world = argument;
  for (int i = 0; i < SHARED; ++i) {
    assert_ok(keel_queue_release(world->queues[i]));
    assert_ok(keel_event_release(world->events[i]));
  }
}

static struct world *new_world(keel_device *device) {
  struct world *world = NEW(struct world);
  world->device = device;
  world->chain = compile(increments(CHAIN), device, NONE);
  world->gather = new_op(device, "gather", NONE);
  world->input = zeros(device, SHAPE(ELEMENTS));
  world->bad_index = new_tensor(device, KEEL_I32, SHAPE(ELEMENTS));
  assert_ok(keel_tensor_fill(world->bad_index, ELEMENTS, NULL, NULL));
  pthread_mutex_init(&world->mutex, NULL);
  defer(release_shared, world);
  for (int i = 0; i < SHARED; ++i) {
    assert_ok(keel_queue_create(device, ATTRS(int_attr("submit_timeout_ns", 0)), &world->queues[i]));
    assert_ok(keel_queue_record(world->queues[i], &world->events[i]));
  }
  return world;
}

static void stress(keel_device *device) {
  const unsigned seed = test_seed();
  struct world *world = new_world(device);
  struct player *players = case_memory(THREADS * sizeof *players);
  for (unsigned i = 0; i < THREADS; ++i) {
    players[i] = (struct player){.world = world, .seed = seed * THREADS + i, .own = new_queue(device, NONE)};
    for (int side = 0; side < 2; ++side) players[i].sides[side] = zeros(device, SHAPE(ELEMENTS));
  }
  for (int i = 0; i < THREADS; ++i) assert_int_equal(pthread_create(&players[i].thread, NULL, play, &players[i]), 0);
  for (int i = 0; i < THREADS; ++i) assert_int_equal(pthread_join(players[i].thread, NULL), 0);

  for (const struct player *player = players; player < players + THREADS; ++player) {
    if (*player->complaint) fail_with("with seed %u, %s", seed, player->complaint);
    const float total = (float)(player->runs * CHAIN);
    assert_true(player->runs > 0);
    assert_floats(slice(player->sides[player->runs % 2], 0, 0, ELEMENTS, ELEMENTS - 1), FLOATS(total, total));
  }
  assert_ok(keel_device_close(device, PATIENCE));
  assert_int_equal(world->callbacks_due, 0);
}

int main(void) {
  setenv("KEEL_PLUGIN_PATH", PLUGIN_FOLDER, true);
  return run_cases(NULL);
}

TEST(random_calls_on_the_host_with_one_thread) { stress(open_host(1)); }

TEST(random_calls_on_the_host_with_several_threads) { stress(open_host(3)); }

TEST(random_calls_in_a_domain) {
  set_setting("XDG_RUNTIME_DIR", temporary_folder());
  set_setting("KEEL_DOMAIN", "stress");
  stress(open_host(1));
  stress(open_device("mock", ATTRS(int_attr("slice", 1))));
}

TEST(random_calls_on_the_mock) { stress(open_device("mock", NONE)); }

TEST(random_calls_on_a_mock_that_yields_and_blocks) {
  stress(open_device("mock", ATTRS(int_attr("slice", 1), int_attr("block", 1))));
}
