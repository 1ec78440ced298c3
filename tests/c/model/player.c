/*
 * Several threads make random calls on one processor, and each checks every status and element against a model. They
 * also share an operator and a queue. See docs/testing.md.
 */
#include <unistd.h>

#include "model.h"

enum {
  THREADS = 3,
  USUAL_ROUNDS = IS_SANITIZED ? 25 : 60,
  STEPS = 40,
  QUEUES = 3,
  MOST_COMMANDS = STEPS * (MOST_QUEUES + 1)
};

struct world {
  const char *device_name;
  keel_attr option;
  keel_op *add;
  keel_queue *queue;
  keel_tensor *total, *one;
  int callbacks; /* The queue's order is all that guards it. */
  atomic_int additions, due;
};

/* A command, and what only the real one has. */
struct entry {
  struct command command;
  struct player *player;
  keel_event *event;
  bool is_held; /* Its queue has been suspended ever since its submission. */
  bool dawdles;
  int calls, turn;
  keel_status told;
};

struct player {
  struct world *world;
  pthread_t thread;
  unsigned seed;
  int rounds, round;
  struct model model;
  keel_device *device;
  keel_op *gather;
  keel_tensor *bad_index;
  struct {
    keel_tensor *handle; /* The only one to its storage. */
    struct view view;
    struct entry *latest[MOST_QUEUES];
  } tensors[STORAGES];
  /* Those that were released in this round are here too, without a handle. */
  struct {
    keel_queue *handle;
    bool suspended, known_to_have_failed;
    int turns;
  } queues[MOST_QUEUES];
  int queue_count, entry_count;
  struct entry entries[MOST_COMMANDS];
  int64_t checked_elements, statuses_seen;
  jmp_buf way_out;
  char complaint[512];
};

__attribute__((format(printf, 2, 3))) static _Noreturn void complain(struct player *player, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(player->complaint, sizeof player->complaint, format, arguments);
  va_end(arguments);
  longjmp(player->way_out, 1);
}

#define EXPECT(condition) ((condition) ? (void)0 : complain(player, "line %d: expected %s", __LINE__, #condition))
#define MUST(call) ((call) == KEEL_OK ? (void)0 : complain(player, "%s failed: %s", #call, keel_last_error()))

static int roll(struct player *player, int64_t sides) { return (int)(rand_r(&player->seed) % sides); }

static struct entry *new_entry(struct player *player, struct command command) {
  struct entry *entry = &player->entries[player->entry_count++];
  *entry = (struct entry){.command = command, .player = player};
  entry->is_held = command.queue >= 0 && player->queues[command.queue].suspended;
  return entry;
}

static void note_submission(struct player *player, struct entry *entry, keel_status status) {
  const int queue = entry->command.queue;
  EXPECT(queue < 0 ? !status : status || !player->queues[queue].known_to_have_failed);
  EXPECT(!status || !entry->event);
  entry->command.refused = status != KEEL_OK;
  entry->command.status = status;
}

struct loan {
  struct world *world;
  float elements[ELEMENTS];
};

static void end_loan(void *loan) {
  struct world *world = ((struct loan *)loan)->world;
  free(loan);
  --world->due;
}

/* The old storage goes on for as long as commands need it. */
static void replace_storage(struct player *player, int storage) {
  keel_tensor *old = player->tensors[storage].handle, *fresh = NULL;
  if (player->model.is_host && roll(player, 2)) {
    struct loan *loan = calloc(1, sizeof *loan);
    EXPECT(loan);
    loan->world = player->world;
    const keel_tensor_desc desc = {.size = sizeof desc,
                                   .dtype = KEEL_F32,
                                   .rank = 2,
                                   .shape = (int64_t[]){ROWS, COLUMNS},
                                   .memory = loan->elements};
    ++player->world->due;
    MUST(keel_tensor_wrap(player->device, &desc, end_loan, loan, &fresh));
  } else {
    MUST(keel_tensor_create(player->device, KEEL_F32, SHAPE(ROWS, COLUMNS), NONE, &fresh));
  }
  memset(&player->tensors[storage], 0, sizeof player->tensors[storage]);
  player->tensors[storage].handle = fresh;
  player->tensors[storage].view = whole(storage);
  MUST(keel_tensor_release(old));
  const float value = (float)roll(player, 100);
  new_entry(player, (struct command){.kind = FILL, .queue = -1, .target = whole(storage), .value = value});
  MUST(keel_tensor_fill(fresh, value, NULL, NULL));
}

static keel_tensor *new_view(struct player *player, struct view view) {
  keel_tensor *made = NULL;
  const int64_t offset = view.offset - player->tensors[view.storage].view.offset;
  MUST(keel_tensor_view(player->tensors[view.storage].handle, view.shape, view.strides, 2, offset, &made));
  return made;
}

static void change_view(struct player *player, int storage) {
  keel_tensor *old = player->tensors[storage].handle, *made = NULL;
  struct view view = player->tensors[storage].view;
  const int axis = roll(player, 2), way = roll(player, 4);
  if (way == 0) {
    made = new_view(player, view = whole(storage));
  } else if (way == 1) {
    view = permuted(view);
    MUST(keel_tensor_permute(old, INTS(1, 0), &made));
  } else {
    const int64_t size = view.shape[axis], skipped = roll(player, 1 + size / 3), step = 1 + roll(player, 2);
    const int64_t count = (size - skipped + step - 1) / step;
    const bool backwards = way == 3;
    view = sliced(view, axis, backwards ? size - 1 - skipped : skipped, count, backwards ? -step : step);
    MUST(backwards ? keel_tensor_slice(old, axis, -1 - skipped, INT64_MIN, -step, &made)
                   : keel_tensor_slice(old, axis, skipped, INT64_MAX, step, &made));
  }
  player->tensors[storage].handle = made;
  player->tensors[storage].view = view;
  MUST(keel_tensor_release(old));
}

/* Its strides may be negative or 0, and its elements may overlap. */
static struct view random_source(struct player *player, const struct view *target) {
  struct view view = *target;
  view.storage = (target->storage + 1 + roll(player, STORAGES - 1)) % STORAGES;
  int64_t low = 0, high = 0;
  for (int axis = 0; axis < 2; ++axis) {
    view.strides[axis] = roll(player, 13) - 6;
    *(view.strides[axis] < 0 ? &low : &high) += view.strides[axis] * (view.shape[axis] - 1);
  }
  view.offset = roll(player, ELEMENTS - (high - low)) - low;
  return view;
}

static bool is_idle(const struct player *player, int storage) {
  for (int queue = 0; queue < player->queue_count; ++queue) {
    if (player->tensors[storage].latest[queue]) return false;
  }
  return true;
}

/* With these waits, the order of submission is one in which the commands could have run. */
static void await_other_users(struct player *player, const struct command *command) {
  for (int other = 0; other < player->queue_count; ++other) {
    const struct entry *latest = player->tensors[command->target.storage].latest[other];
    const struct entry *rival = player->tensors[command->source.storage].latest[other];
    if (!latest || (rival && rival > latest)) latest = rival;
    if (!latest || other == command->queue) continue;
    struct entry *wait =
        new_entry(player, (struct command){.kind = WAIT, .queue = command->queue, .awaited = &latest->command});
    note_submission(player, wait, keel_queue_wait_event(player->queues[command->queue].handle, latest->event));
  }
}

static void submit_arithmetic(struct player *player, int queue, int storage) {
  struct command command = {.kind = roll(player, 3), .queue = queue, .target = player->tensors[storage].view};
  command.source = command.kind == FILL ? command.target : random_source(player, &command.target);
  command.value = (float)roll(player, 100);
  const bool is_direct = is_idle(player, storage) && is_idle(player, command.source.storage) && roll(player, 4) == 0;
  if (is_direct) command.queue = -1;
  await_other_users(player, &command);

  struct entry *entry = new_entry(player, command);
  keel_queue *handle = is_direct ? NULL : player->queues[queue].handle;
  keel_event **event = is_direct ? NULL : &entry->event;
  keel_tensor *target = player->tensors[storage].handle, *source = new_view(player, command.source);
  const keel_status status =
      command.kind == FILL   ? keel_tensor_fill(target, command.value, handle, event)
      : command.kind == COPY ? keel_tensor_copy(target, source, handle, event)
                             : keel_op_run(player->world->add, TENSORS(target, source), TENSORS(target), handle, event);
  MUST(keel_tensor_release(source));
  note_submission(player, entry, status);
  if (entry->event)
    player->tensors[storage].latest[queue] = player->tensors[command.source.storage].latest[queue] = entry;
}

static keel_status take_turn(void *argument, keel_status status) {
  struct entry *entry = argument;
  struct world *world = entry->player->world;
  const keel_status result = entry->command.natural;
  if (entry->dawdles) usleep(200);
  ++entry->calls;
  entry->told = status;
  entry->turn = ++entry->player->queues[entry->command.queue].turns;
  --world->due;
  return result;
}

static void submit_other(struct player *player, int queue) {
  keel_queue *handle = player->queues[queue].handle;
  const int way = roll(player, 16);
  struct entry *entry = new_entry(player, (struct command){.kind = way == 0  ? BAD_GATHER
                                                                   : way < 4 ? MARKER
                                                                             : CALLBACK,
                                                           .queue = queue});
  keel_status status = KEEL_OK;
  if (entry->command.kind == BAD_GATHER) {
    entry->command.natural = KEEL_OUT_OF_RANGE;
    keel_tensor *y = NULL;
    MUST(keel_tensor_create(player->device, KEEL_F32, SHAPE(1), NONE, &y));
    status =
        keel_op_run(player->gather, TENSORS(player->world->one, player->bad_index), TENSORS(y), handle, &entry->event);
    MUST(keel_tensor_release(y));
  } else if (entry->command.kind == MARKER) {
    status = keel_queue_record(handle, &entry->event);
  } else {
    entry->command.natural = way == 4 ? KEEL_IO_ERROR : KEEL_OK;
    entry->dawdles = way > 12;
    status = (way % 3 ? keel_queue_callback : keel_queue_occupy)(handle, take_turn, entry, &entry->event);
    if (!status) ++player->world->due;
  }
  note_submission(player, entry, status);
}

static keel_status count_callback(void *world, keel_status status) {
  ((struct world *)world)->callbacks += status == KEEL_OK;
  return KEEL_OK;
}

static void use_the_shared_queue(struct player *player, int queue) {
  struct world *world = player->world;
  const bool interrupts = roll(player, 4) == 0;
  if (interrupts) MUST(keel_queue_suspend(world->queue, PATIENCE));
  keel_event *event = NULL;
  MUST(keel_op_run(world->add, TENSORS(world->total, world->one), TENSORS(world->total), world->queue, NULL));
  MUST(keel_queue_callback(world->queue, count_callback, world, &event));
  ++world->additions;
  if (interrupts) MUST(keel_queue_resume(world->queue));
  struct entry *wait = new_entry(player, (struct command){.kind = WAIT, .queue = queue});
  note_submission(player, wait, keel_queue_wait_event(player->queues[queue].handle, event));
  MUST(keel_event_release(event));
}

static void note_cancellation(struct entry *entry) {
  if (entry->command.cancelled != SURELY) entry->command.cancelled = entry->is_held ? SURELY : PERHAPS;
}

static void note_resumption(struct player *player, int queue) {
  player->queues[queue].suspended = false;
  for (int i = 0; i < player->entry_count; ++i) player->entries[i].is_held &= player->entries[i].command.queue != queue;
}

static void add_queue(struct player *player) {
  const int queue = player->queue_count++;
  memset(&player->queues[queue], 0, sizeof player->queues[queue]);
  player->model.possible[queue] = 1U << KEEL_OK;
  MUST(keel_queue_create(player->device, ATTRS(int_attr("priority", roll(player, 3))), &player->queues[queue].handle));
}

static void replace_queue(struct player *player, int queue) {
  if (player->queue_count == MOST_QUEUES) return;
  MUST(keel_queue_release(player->queues[queue].handle));
  player->queues[queue].handle = NULL;
  note_resumption(player, queue);
  add_queue(player);
}

static void poll_event(struct player *player, const struct entry *entry) {
  const keel_status status = keel_event_wait(entry->event, roll(player, 2) * 30000);
  EXPECT(status != KEEL_OK || !entry->is_held);
  for (const struct entry *earlier = player->entries; status != KEEL_TIMEOUT && earlier < entry; ++earlier) {
    if (!earlier->event || earlier->command.queue != entry->command.queue) continue;
    EXPECT(keel_event_wait(earlier->event, 0) != KEEL_TIMEOUT);
  }
}

static void take_step(struct player *player) {
  int queue = 0;
  while (!player->queues[queue = roll(player, player->queue_count)].handle) continue;
  keel_queue *handle = player->queues[queue].handle;
  const int storage = roll(player, STORAGES), way = roll(player, 64);
  struct entry *entry = player->entry_count ? &player->entries[roll(player, player->entry_count)] : NULL;
  const bool has_event = entry && entry->event;
  if (way < 26) {
    submit_arithmetic(player, queue, storage);
  } else if (way < 34) {
    submit_other(player, queue);
  } else if (way < 42) {
    change_view(player, storage);
  } else if (way < 45) {
    replace_storage(player, storage);
  } else if (way < 48) {
    use_the_shared_queue(player, queue);
  } else if (way < 52) {
    MUST(keel_queue_suspend(handle, PATIENCE));
    player->queues[queue].suspended = true;
  } else if (way < 55) {
    MUST(keel_queue_resume(handle));
    note_resumption(player, queue);
  } else if (way < 56) {
    replace_queue(player, queue);
  } else if (way < 57) {
    MUST(keel_queue_cancel(handle));
    for (int i = 0; i < player->entry_count; ++i) {
      if (player->entries[i].command.queue == queue) note_cancellation(&player->entries[i]);
    }
  } else if (way < 58) {
    MUST(keel_queue_configure(handle, ATTRS(int_attr("priority", roll(player, 3)))));
  } else if (way < 60 && has_event) {
    MUST(keel_event_cancel(entry->event));
    note_cancellation(entry);
  } else if (has_event) {
    poll_event(player, entry);
  }
}

static void check_commands(struct player *player) {
  int turns[MOST_QUEUES] = {0};
  for (int i = 0; i < player->entry_count; ++i) {
    struct entry *entry = &player->entries[i];
    struct command *command = &entry->command;
    if (entry->event) command->status = keel_event_wait(entry->event, PATIENCE);
    player->statuses_seen |= 1 << command->status;
    if (!apply(&player->model, command)) {
      complain(player, "command %d, of kind %d in queue %d, cannot have been %s with %s", i, command->kind,
               command->queue, command->refused ? "refused" : "ended", keel_status_name(command->status));
    }
    if (command->kind != CALLBACK) continue;
    EXPECT(entry->calls == !command->refused);
    if (command->refused) continue;
    EXPECT(entry->turn == ++turns[command->queue]);
    EXPECT(command->status == (entry->told ? entry->told : command->natural));
  }
}

static void check_elements(struct player *player, int storage) {
  float real[ELEMENTS], *expected = player->model.elements[storage];
  keel_tensor *all = new_view(player, whole(storage));
  MUST(keel_tensor_read(all, real, sizeof real));
  MUST(keel_tensor_release(all));
  for (int i = 0; i < ELEMENTS; ++i) {
    const bool is_specified = !isnan(expected[i]);
    if (is_specified && real[i] != expected[i]) {
      complain(player, "element %d of storage %d is %g, and not %g", i, storage, real[i], expected[i]);
    }
    player->checked_elements += is_specified;
    expected[i] = real[i];
  }
  memset(player->tensors[storage].latest, 0, sizeof player->tensors[storage].latest);
}

/* Now and then one that has failed is left so. */
static void check_queues(struct player *player) {
  int kept = 0;
  for (int queue = 0; queue < player->queue_count; ++queue) {
    keel_queue *handle = player->queues[queue].handle;
    if (!handle) continue;
    keel_status status = keel_queue_synchronize(handle, PATIENCE);
    EXPECT(observe_queue(&player->model, queue, status));
    if (roll(player, 8) > 0) MUST(status = keel_queue_reset(handle));
    player->model.possible[kept] = 1U << status;
    player->queues[kept].handle = handle;
    player->queues[kept].known_to_have_failed = status != KEEL_OK;
    player->queues[kept].suspended = false;
    player->queues[kept++].turns = 0;
  }
  player->queue_count = kept;
}

static void settle(struct player *player) {
  for (int queue = 0; queue < player->queue_count; ++queue) {
    if (player->queues[queue].handle) MUST(keel_queue_resume(player->queues[queue].handle));
  }
  check_commands(player);
  check_queues(player);
  for (int storage = 0; storage < STORAGES; ++storage) check_elements(player, storage);
  for (; player->entry_count > 0; --player->entry_count) {
    MUST(keel_event_release(player->entries[player->entry_count - 1].event));
  }
}

static void open_everything(struct player *player) {
  MUST(keel_device_open(player->world->device_name, &player->world->option, 1, &player->device));
  MUST(keel_op_create(player->device, "gather", NONE, &player->gather));
  MUST(keel_tensor_create(player->device, KEEL_I32, SHAPE(1), NONE, &player->bad_index));
  MUST(keel_tensor_fill(player->bad_index, 1, NULL, NULL));
  for (int i = 0; i < QUEUES; ++i) add_queue(player);
  for (int storage = 0; storage < STORAGES; ++storage) replace_storage(player, storage);
}

/* In any order, with work under way. Only the events are kept, and must still agree with the model. */
static void release_everything(struct player *player) {
  enum { DEVICE = MOST_QUEUES + STORAGES, GATHER, INDEX, HANDLES };
  int order[HANDLES];
  for (int i = 0; i < HANDLES; ++i) {
    const int place = roll(player, i + 1);
    order[i] = place == i ? i : order[place];
    order[place] = i;
  }
  for (const int *next = order; next < order + HANDLES; ++next) {
    if (*next < player->queue_count) MUST(keel_queue_release(player->queues[*next].handle));
    if (*next >= MOST_QUEUES && *next < DEVICE) MUST(keel_tensor_release(player->tensors[*next - MOST_QUEUES].handle));
    if (*next == DEVICE) MUST(keel_device_release(player->device));
    if (*next == GATHER) MUST(keel_op_release(player->gather));
    if (*next == INDEX) MUST(keel_tensor_release(player->bad_index));
  }
  check_commands(player);
  for (int i = 0; i < player->entry_count; ++i) MUST(keel_event_release(player->entries[i].event));
  memset(player->tensors, 0, sizeof player->tensors);
  player->entry_count = player->queue_count = 0;
}

static void *play(void *argument) {
  struct player *player = argument;
  if (setjmp(player->way_out)) return NULL;
  for (player->round = 0; player->round < player->rounds; ++player->round) {
    if (player->queue_count == 0) open_everything(player);
    for (int step = 0; step < STEPS; ++step) take_step(player);
    const bool starts_afresh = roll(player, 8) == 0 || player->round == player->rounds - 1;
    (starts_afresh ? release_everything : settle)(player);
  }
  return NULL;
}

static void play_on(const char *device_name, keel_attr option) {
  keel_device *device = open_device(device_name, &option, 1);
  struct world *world = NEW(struct world);
  *world = (struct world){.device_name = device_name,
                          .option = option,
                          .add = new_op(device, "elementwise", ATTRS(text_attr("op", "add"))),
                          .queue = new_queue(device, NONE),
                          .total = zeros(device, SHAPE(1)),
                          .one = f32_vector(device, FLOATS(1))};
  const int rounds = number_setting("KEEL_TEST_ROUNDS", USUAL_ROUNDS);
  struct player *players = case_memory(THREADS * sizeof *players);
  for (int i = 0; i < THREADS; ++i) {
    players[i].world = world;
    players[i].seed = test_seed() * THREADS + i;
    players[i].rounds = rounds;
    players[i].model.is_host = is_host(device);
  }
  for (int i = 0; i < THREADS; ++i) assert_int_equal(pthread_create(&players[i].thread, NULL, play, &players[i]), 0);
  for (int i = 0; i < THREADS; ++i) assert_int_equal(pthread_join(players[i].thread, NULL), 0);

  int64_t checked_elements = 0, statuses_seen = 0;
  for (const struct player *player = players; player < players + THREADS; ++player) {
    if (*player->complaint) fail_with("with seed %u, in round %d: %s", test_seed(), player->round, player->complaint);
    checked_elements += player->checked_elements;
    statuses_seen |= player->statuses_seen;
  }
  /* A model in which all is unspecified, or nothing fails, would agree with anything. Timing moves the share. */
  assert_true(checked_elements > (int64_t)rounds * THREADS * STORAGES * ELEMENTS / 4);
  assert_int_equal(statuses_seen, 1 << KEEL_OK | 1 << KEEL_CANCELLED | 1 << KEEL_OUT_OF_RANGE | 1 << KEEL_IO_ERROR);
  assert_ok(keel_queue_synchronize(world->queue, PATIENCE));
  assert_floats(world->total, FLOATS((float)world->additions));
  assert_int_equal(world->callbacks, world->additions);
  assert_int_equal(world->due, 0);
}

int main(void) {
  setenv("KEEL_PLUGIN_PATH", PLUGIN_FOLDER, true);
  return run_cases(NULL);
}

TEST(the_host_with_one_thread_agrees_with_the_model) { play_on("host", int_attr("threads", 1)); }

TEST(the_host_with_several_threads_agrees_with_the_model) { play_on("host", int_attr("threads", 3)); }

TEST(the_mock_agrees_with_the_model) { play_on("mock", int_attr("block", 0)); }

TEST(a_mock_that_blocks_agrees_with_the_model) { play_on("mock", int_attr("block", 1)); }
