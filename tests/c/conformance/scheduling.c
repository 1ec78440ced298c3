/* Policies, changing a queue, inheritance and callbacks that yield. */
#include <pthread.h>
#include <sched.h>

#include "conformance.h"

enum { BACKLOG = 200, DEFAULT_DEPTH = 4096 };

/* By default a context's commands take the whole device, and so cannot run side by side. */
static keel_device *open_whole_device(const char *policy) {
  set_setting("KEEL_THREADS", NULL);
  set_setting("OMP_NUM_THREADS", NULL);
  return open_device(text_fact(device_facts(device), "name"), ATTRS(text_attr("policy", policy)));
}

/* Enough for a command of a microsecond or more. On another device the launch alone takes that. */
static int64_t some_elements(void) { return is_host(device) ? 4096 : 16; }

static keel_facts *facts_of(keel_queue *one) {
  keel_facts *facts = NULL;
  assert_ok(keel_queue_facts(one, &facts));
  return keep_facts(facts);
}

static void await_fact(keel_queue *one, const char *name, int64_t least, int64_t most) {
  PATIENTLY_WHILE(true) {
    void *scope = open_scope();
    const int64_t value = queue_fact(one, name);
    close_scope(scope);
    if (value >= least && value <= most) return;
    pause_for(200000);
  }
  fail_with("%s stayed at %lld", name, (long long)queue_fact(one, name));
}

static void await_priority(keel_queue *one, int64_t priority) {
  await_fact(one, "effective_priority", priority, priority);
}

/* A suspended queue with so many commands, each of which no device can stop part-way. */
static keel_queue *backlog(keel_device *context, int count, int64_t elements, const keel_attr *options,
                           size_t option_count) {
  keel_queue *made = new_queue(context, options, option_count);
  keel_op *negate = new_op(context, "elementwise", ATTRS(text_attr("op", "mul"), real_attr("scalar", -1)));
  keel_tensor *x = zeros(context, SHAPE(elements));
  assert_ok(keel_queue_suspend(made, PATIENCE));
  for (int i = 0; i < count; ++i) assert_ok(keel_op_run(negate, TENSORS(x), TENSORS(x), made, NULL));
  return made;
}

struct race {
  keel_queue *rival, *own;
  int64_t rival_had_done;
};

/* It occupies the device, so that neither gets a head start. */
static keel_status start_both(void *user, keel_status status) {
  const struct race *race = user;
  if (!status) status = keel_queue_resume(race->own);
  return status ? status : keel_queue_resume(race->rival);
}

static keel_status look_at_rival(void *user, keel_status status) {
  struct race *race = user;
  keel_facts *facts = NULL;
  const keel_attr *completed = NULL;
  if (!status) status = keel_queue_facts(race->rival, &facts);
  if (!status) status = keel_facts_find(facts, "completed", &completed);
  if (!status) race->rival_had_done = completed->integer;
  keel_facts_release(facts);
  return status;
}

/* Resumes `first` beside a short queue of `options`. Gives whether `first` had done its BACKLOG when that ended. */
static bool stays_ahead(keel_device *context, keel_queue *first, const keel_attr *options, size_t count) {
  struct race *race = NEW(struct race);
  race->rival = first;
  race->own = backlog(context, BACKLOG / 20, 1, options, count);
  assert_ok(keel_queue_callback(race->own, look_at_rival, race, NULL));
  keel_queue *starter = new_queue(context, NONE);
  assert_ok(keel_queue_occupy(starter, start_both, race, NULL));
  assert_ok(keel_queue_synchronize(starter, PATIENCE));
  assert_ok(keel_device_synchronize(context, PATIENCE));
  return race->rival_had_done >= BACKLOG;
}

/* The system may hold up any of Keel's threads, so one round proves nothing against an order. */
#define assert_rounds_in_a_row(wanted, condition) \
  do {                                            \
    int in_a_row = 0;                             \
    PATIENTLY_WHILE(in_a_row < (wanted)) {        \
      void *round = open_scope();                 \
      in_a_row = (condition) ? in_a_row + 1 : 0;  \
      close_scope(round);                         \
    }                                             \
    assert_int_equal(in_a_row, wanted);           \
  } while (0)

/* Each command is long enough that the backlog cannot end while a callback is being called. */
static keel_queue *slow_backlog(keel_device *context, keel_attr option) {
  return backlog(context, BACKLOG, some_elements(), &option, 1);
}

static bool wins_once_changed(keel_device *context, keel_attr before, keel_attr after, keel_attr rival) {
  keel_queue *changed = slow_backlog(context, before);
  assert_ok(keel_queue_configure(changed, &after, 1));
  return stays_ahead(context, changed, &rival, 1);
}

TEST(a_changed_priority_holds_for_commands_that_are_already_there) {
  keel_device *context = open_whole_device("priority");
  const keel_attr low = int_attr("priority", -1), high = int_attr("priority", 1), middle = int_attr("priority", 0);
  assert_rounds_in_a_row(
      3, wins_once_changed(context, low, high, middle) && !wins_once_changed(context, high, low, middle));
}

TEST(the_earliest_deadline_goes_first) {
  keel_device *context = open_whole_device("deadline");
  const keel_attr none = int_attr("deadline_ns", 0), soon = int_attr("deadline_ns", A_SECOND);
  const keel_attr later = int_attr("deadline_ns", 1000 * A_SECOND), latest = int_attr("deadline_ns", 2000 * A_SECOND);
  assert_rounds_in_a_row(3, wins_once_changed(context, none, soon, later) &&
                                !wins_once_changed(context, soon, latest, later) &&
                                !wins_once_changed(context, soon, none, later));
}

TEST(commands_that_end_after_their_deadline_are_counted) {
  keel_queue *timed = new_queue(device, ATTRS(int_attr("deadline_ns", 1000 * A_SECOND)));
  assert_ok(keel_event_wait(record(timed), PATIENCE));
  assert_int_equal(queue_fact(timed, "late"), 0);
  assert_ok(keel_queue_configure(timed, ATTRS(int_attr("deadline_ns", 1))));
  assert_ok(keel_event_wait(submit_fill(timed, zeros(device, SHAPE(1)), 1), PATIENCE));
  assert_int_equal(queue_fact(timed, "late"), 1);
}

/* A queue that always has work, since a thread keeps it full. */
struct flood {
  keel_queue *queue;
  keel_op *op;
  keel_tensor *x;
  pthread_t feeder;
  atomic_bool over;
};

static void *feed(void *user) {
  struct flood *flood = user;
  while (!flood->over && keel_op_run(flood->op, &flood->x, 1, &flood->x, 1, flood->queue, NULL) == KEEL_OK) continue;
  return NULL;
}

static void end_flood(void *user) {
  struct flood *flood = user;
  flood->over = true;
  keel_queue_cancel(flood->queue);
  pthread_join(flood->feeder, NULL);
  keel_queue_cancel(flood->queue);
}

static keel_queue *flooded(keel_device *context, const keel_attr *options, size_t count) {
  struct flood *flood = NEW(struct flood);
  flood->queue = new_queue(context, options, count);
  flood->op = new_op(context, "elementwise", ATTRS(text_attr("op", "mul"), real_attr("scalar", -1)));
  flood->x = zeros(context, SHAPE(4 * some_elements()));
  assert_ok(keel_queue_suspend(flood->queue, PATIENCE)); /* Once it is full, it cannot run dry. */
  assert_int_equal(pthread_create(&flood->feeder, NULL, feed, flood), 0);
  defer(end_flood, flood);
  await_fact(flood->queue, "submitted", DEFAULT_DEPTH, INT64_MAX);
  assert_ok(keel_queue_resume(flood->queue));
  return flood->queue;
}

/* Whether `one` does so many percent of the two queues' equal commands, give or take, while they have 0.2 s. */
static bool does_about(int64_t percent, int64_t slack, keel_queue *one, keel_queue *other) {
  const int64_t before[] = {queue_fact(one, "completed"), queue_fact(other, "completed")};
  await_fact(one, "device_ns", queue_fact(one, "device_ns") + A_SECOND / 500 * percent, INT64_MAX);
  const int64_t ours = queue_fact(one, "completed") - before[0], theirs = queue_fact(other, "completed") - before[1];
  return llabs(100 * ours - percent * (ours + theirs)) < slack * (ours + theirs);
}

TEST(shares_divide_the_device_and_can_be_changed) {
  keel_device *context = open_whole_device("share");
  keel_queue *first = flooded(context, ATTRS(real_attr("share", 0.75))),
             *second = flooded(context, ATTRS(real_attr("share", 0.25)));
  assert_rounds_in_a_row(1, does_about(75, 8, first, second));
  assert_ok(keel_queue_configure(second, ATTRS(int_attr("share", 3))));
  assert_rounds_in_a_row(1, does_about(80, 8, second, first));
}

TEST(equals_take_turns_and_a_floor_feeds_the_outranked) {
  keel_device *context = open_whole_device("priority");
  keel_queue *first = flooded(context, NONE), *second = flooded(context, NONE);
  assert_rounds_in_a_row(1, does_about(50, 8, first, second));
  assert_ok(keel_queue_configure(first, ATTRS(int_attr("priority", 1))));
  assert_rounds_in_a_row(1, does_about(100, 8, first, second));
  assert_ok(keel_queue_configure(second, ATTRS(real_attr("floor", 0.3))));
  assert_rounds_in_a_row(1, does_about(70, 8, first, second));
  assert_true(queue_fact(second, "waiting_ns") > queue_fact(first, "waiting_ns"));
}

static bool awaited_backlog_stays_ahead(keel_device *context, int64_t waiting_priority) {
  keel_queue *awaited = slow_backlog(context, int_attr("priority", -1));
  assert_ok(keel_queue_wait_event(new_queue(context, ATTRS(int_attr("priority", waiting_priority))), record(awaited)));
  await_priority(awaited, waiting_priority);
  return stays_ahead(context, awaited, NONE);
}

TEST(what_an_urgent_queue_awaits_goes_before_middling_work) {
  keel_device *context = open_whole_device("priority");
  assert_rounds_in_a_row(3, awaited_backlog_stays_ahead(context, 1) && !awaited_backlog_stays_ahead(context, -1));
}

TEST(urgency_passes_along_a_chain_of_waits_and_across_devices) {
  keel_queue *middle = new_queue(open_host(1), NONE), *urgent = new_queue(device, ATTRS(int_attr("priority", 5)));
  struct gate *first = hold_queue(queue);
  assert_ok(keel_queue_wait_event(middle, first->event));
  assert_ok(keel_queue_wait_event(urgent, record(middle)));
  await_priority(queue, 5);
  assert_int_equal(queue_fact(queue, "priority"), 0);
  assert_string_equal(text_fact(facts_of(urgent), "state"), "blocked");

  assert_ok(keel_queue_configure(urgent, ATTRS(int_attr("priority", 7))));
  await_priority(queue, 7);
  assert_ok(keel_queue_suspend(urgent, PATIENCE));
  await_priority(queue, 0);
  assert_ok(keel_queue_resume(urgent));
  await_priority(queue, 7);
  assert_ok(keel_queue_cancel(urgent));
  await_priority(queue, 0);
  open_gate(first);
}

TEST(urgency_is_lent_only_until_the_awaited_command_ends) {
  keel_queue *urgent = new_queue(device, ATTRS(int_attr("priority", 5)));
  struct gate *gate = hold_queue(queue);
  assert_ok(keel_queue_suspend(urgent, PATIENCE));
  assert_ok(keel_queue_wait_event(urgent, gate->event));
  assert_ok(keel_queue_resume(urgent));
  await_priority(queue, 5);
  open_gate(gate);
  hold_queue(queue);
  assert_int_equal(queue_fact(queue, "effective_priority"), 0);
}

static keel_status await_event(void *event, keel_status status) {
  return status ? status : keel_event_wait(event, PATIENCE);
}

TEST(what_an_urgent_callback_waits_for_is_urgent) {
  struct gate *gate = hold_queue(queue);
  keel_queue *urgent = new_queue(device, ATTRS(int_attr("priority", 3)));
  assert_ok(keel_queue_callback(urgent, await_event, gate->event, NULL));
  await_priority(queue, 3);
  open_gate(gate);
  assert_ok(keel_queue_synchronize(urgent, PATIENCE));
}

static int32_t should_yield(keel_queue *one) {
  int32_t should = -1;
  assert_ok(keel_queue_should_yield(one, &should));
  return should;
}

TEST(a_callback_is_told_to_yield_to_more_urgent_work_alone) {
  hold_queue(queue);
  assert_int_equal(should_yield(queue), 0);
  keel_queue *other = flooded(device, NONE);
  assert_int_equal(should_yield(queue), 0);
  assert_ok(keel_queue_configure(other, ATTRS(int_attr("priority", 1))));
  assert_rounds_in_a_row(3, keel_queue_yield(queue, A_MOMENT) == KEEL_TIMEOUT && should_yield(queue) == 1);
  assert_ok(keel_queue_suspend(other, PATIENCE));
  assert_int_equal(should_yield(queue), 0);
  assert_ok(keel_queue_yield(queue, 0));
}

struct chore {
  keel_queue *queue;
  sem_t begun;
  atomic_long pieces;
};

static keel_status work_until_cancelled(void *user, keel_status status) {
  struct chore *chore = user;
  sem_post(&chore->begun);
  for (int32_t should = 0; !status; ++chore->pieces) {
    sched_yield();
    status = keel_queue_should_yield(chore->queue, &should);
    if (!status && should) status = keel_queue_yield(chore->queue, PATIENCE);
  }
  return status;
}

TEST(a_callback_that_yields_can_be_suspended_and_cancelled) {
  struct chore *chore = NEW(struct chore);
  chore->queue = queue;
  sem_init(&chore->begun, 0, 0);
  keel_event *ended = NULL;
  assert_ok(keel_queue_callback(queue, work_until_cancelled, chore, &ended));
  keep_event(ended);
  keel_event *behind = record(queue);
  assert_true(await_post(&chore->begun));

  assert_ok(keel_queue_suspend(queue, PATIENCE));
  const long pieces = chore->pieces;
  assert_status(keel_event_wait(ended, A_MOMENT), KEEL_TIMEOUT);
  assert_int_equal(chore->pieces, pieces);
  assert_ok(keel_queue_resume(queue));
  while (chore->pieces == pieces) assert_status(keel_event_wait(ended, A_MOMENT), KEEL_TIMEOUT);

  assert_ok(keel_event_cancel(ended));
  assert_status(keel_event_wait(ended, PATIENCE), KEEL_CANCELLED);
  assert_ok(keel_event_wait(behind, PATIENCE));
}

TEST(waits_time_out_while_more_urgent_work_holds_theirs_back) {
  keel_device *context = open_whole_device("priority"), *patient = open_whole_device("priority");
  keel_queue *held = backlog(patient, BACKLOG, some_elements(), NONE),
             *urgent = flooded(context, ATTRS(int_attr("priority", 1)));
  keel_event *last = record(held);
  assert_ok(keel_queue_resume(held));
  assert_status(keel_event_wait(last, A_MOMENT), KEEL_TIMEOUT);
  assert_status(keel_queue_synchronize(held, A_MOMENT), KEEL_TIMEOUT);
  assert_status(keel_device_synchronize(patient, A_MOMENT), KEEL_TIMEOUT);
  assert_ok(keel_queue_suspend(urgent, PATIENCE));
  assert_ok(keel_device_synchronize(patient, PATIENCE));
}

TEST(a_context_gives_its_terms_to_new_queues_and_a_refused_change_changes_nothing) {
  assert_ok(keel_device_configure(device, ATTRS(int_attr("priority", 4), int_attr("deadline_ns", 9))));
  keel_queue *made = new_queue(device, ATTRS(int_attr("deadline_ns", 5), text_attr("name", "chat")));
  const keel_attr bad[] = {real_attr("share", 0),      real_attr("share", NAN),     real_attr("floor", 0.6),
                           real_attr("floor", 1e-9),   int_attr("deadline_ns", -1), int_attr("depth", 2),
                           text_attr("policy", "fair")};
  for (size_t i = 0; i < COUNT(bad); ++i) {
    assert_refused(keel_queue_configure(made, ATTRS(int_attr("priority", 1), bad[i])), bad[i].name);
    assert_refused(keel_device_configure(device, ATTRS(int_attr("priority", 1), bad[i])), bad[i].name);
  }
  assert_int_equal(queue_fact(made, "priority"), 4);
  assert_int_equal(queue_fact(made, "deadline_ns"), 5);
  assert_string_equal(text_fact(facts_of(made), "name"), "chat");
  assert_int_equal(queue_fact(queue, "priority"), 0);
  assert_int_equal(int_fact(device_facts(device), "priority"), 4);
  assert_fails(keel_queue_create(device, ATTRS(text_attr("name", case_text("%064d", 0))), &made), KEEL_LIMIT_EXCEEDED,
               "63");
}

TEST(a_policy_is_that_of_the_contexts_that_asked_for_it) {
  keel_device *asker = open_whole_device("share");
  assert_fails(keel_device_configure(device, ATTRS(text_attr("policy", "deadline"))), KEEL_INVALID_STATE, "'share'");
  assert_ok(keel_device_configure(asker, ATTRS(text_attr("policy", "deadline"))));
  assert_string_equal(text_fact(device_facts(device), "policy"), "deadline");
  assert_ok(keel_device_close(asker, PATIENCE));
  assert_string_equal(text_fact(device_facts(device), "policy"), "priority");
}

static void hold_release(void *gate) {
  sem_post(&((struct gate *)gate)->entered);
  await_post(&((struct gate *)gate)->opened);
}

TEST(urgent_work_does_not_wait_for_memory_to_be_given_back) {
  keel_device *context = open_whole_device("priority");
  struct gate *gate = NEW(struct gate);
  sem_init(&gate->entered, 0, 0);
  sem_init(&gate->opened, 0, 0);
  keel_queue *patient = backlog(context, 0, 1, NONE);
  keel_tensor *x = zeros(context, SHAPE(1)), *lent = NULL;
  const keel_tensor_desc desc = describe(x);
  assert_ok(keel_tensor_wrap(context, &desc, hold_release, gate, &lent));
  keel_event *filled = submit_fill(patient, lent, 1);
  assert_ok(keel_tensor_release(lent));
  assert_ok(keel_queue_resume(patient));
  assert_true(await_post(&gate->entered));
  const keel_status urgent = keel_event_wait(
      submit_fill(new_queue(context, ATTRS(int_attr("priority", 1))), zeros(device, SHAPE(1)), 1), PATIENCE / 2);
  sem_post(&gate->opened);
  assert_ok(urgent);
  assert_ok(keel_event_wait(filled, PATIENCE));
}
