/* Work that reaches the device by other means: keel_queue_occupy(), keel_queue_turn() and foreign devices. */
#include <pthread.h>

#include "conformance.h"

struct occupant {
  sem_t entered, told_to_leave;
  atomic_int calls, status;
  keel_status answer;
  pthread_t thread;
  keel_event *event;
};

static keel_status stay(void *user, keel_status status) {
  struct occupant *occupant = user;
  occupant->thread = pthread_self();
  occupant->status = status;
  ++occupant->calls;
  sem_post(&occupant->entered);
  return status || await_post(&occupant->told_to_leave) ? occupant->answer : KEEL_INTERNAL;
}

static void send_away(void *occupant) { sem_post(&((struct occupant *)occupant)->told_to_leave); }

static struct occupant *occupy(keel_queue *one, keel_status answer) {
  struct occupant *occupant = NEW(struct occupant);
  occupant->answer = answer;
  sem_init(&occupant->entered, 0, 0);
  sem_init(&occupant->told_to_leave, 0, 0);
  assert_ok(keel_queue_occupy(one, stay, occupant, &occupant->event));
  keep_event(occupant->event);
  defer(send_away, occupant);
  return occupant;
}

static int32_t turn_of(keel_queue *one) {
  int32_t turn = -1;
  assert_ok(keel_queue_turn(one, &turn));
  return turn;
}

static void urgent_work_goes_next(keel_device *context) {
  keel_queue *first = new_queue(context, NONE);
  assert_int_equal(turn_of(first), KEEL_TURN_NONE);
  struct occupant *holder = occupy(first, KEEL_OK);
  assert_true(await_post(&holder->entered));
  assert_int_equal(turn_of(first), KEEL_TURN_FREE);
  struct occupant *later = occupy(first, KEEL_OK);

  keel_queue *urgent = new_queue(context, ATTRS(int_attr("priority", 1)));
  assert_int_equal(turn_of(first), KEEL_TURN_CONTESTED);
  struct occupant *rival = occupy(urgent, KEEL_OK);
  assert_int_equal(turn_of(first), KEEL_TURN_NONE);
  assert_status(keel_event_wait(rival->event, A_MOMENT), KEEL_TIMEOUT);
  assert_int_equal(rival->calls, 0);

  send_away(holder);
  assert_true(await_post(&rival->entered));
  assert_int_equal(turn_of(urgent), KEEL_TURN_FREE);
  assert_status(keel_event_wait(later->event, A_MOMENT), KEEL_TIMEOUT);
  assert_int_equal(later->calls, 0);
  send_away(rival);
  send_away(later);
  assert_ok(keel_queue_synchronize(first, PATIENCE));
  assert_true(queue_fact(first, "device_ns") >= A_MOMENT);
}

TEST(an_occupant_has_the_device_until_it_returns) {
  set_setting("KEEL_THREADS", NULL);
  set_setting("OMP_NUM_THREADS", NULL);
  urgent_work_goes_next(open_device(text_fact(device_facts(device), "name"), NONE));
}

TEST(a_foreign_device_is_scheduled_and_does_nothing_else) {
  keel_device *foreign = open_device("foreign:abacus:3", NONE);
  assert_string_equal(text_fact(device_facts(foreign), "name"), "abacus:3");
  urgent_work_goes_next(foreign);

  keel_op *op = NULL;
  assert_status(keel_op_create(foreign, "softmax", NULL, 0, &op), KEEL_UNSUPPORTED);
  keel_device *refused = NULL;
  assert_status(keel_device_open("foreign:host", NULL, 0, &refused), KEEL_INVALID_ARGUMENT);
  assert_status(keel_device_open("foreign:", NULL, 0, &refused), KEEL_INVALID_ARGUMENT);
  assert_status(keel_device_open("foreign: ascend:0", NULL, 0, &refused), KEEL_INVALID_ARGUMENT);
}

TEST(an_occupant_never_runs_on_a_thread_that_waits_for_it) {
  for (int round = 0; round < 20; ++round) {
    struct occupant *occupant = occupy(queue, KEEL_OK);
    send_away(occupant);
    assert_ok(keel_queue_synchronize(queue, PATIENCE));
    assert_false(pthread_equal(occupant->thread, pthread_self()));
  }
}

TEST(an_occupant_is_called_once_even_if_it_is_skipped) {
  assert_ok(keel_queue_suspend(queue, PATIENCE));
  struct occupant *cancelled = occupy(queue, KEEL_OK);
  struct occupant *failing = occupy(queue, KEEL_OUT_OF_MEMORY);
  struct occupant *skipped = occupy(queue, KEEL_OK);
  assert_int_equal(turn_of(queue), KEEL_TURN_NONE);
  assert_ok(keel_event_cancel(cancelled->event));
  send_away(failing);
  assert_ok(keel_queue_resume(queue));
  assert_status(keel_event_wait(skipped->event, PATIENCE), KEEL_OUT_OF_MEMORY);
  assert_ok(keel_queue_reset(queue));
  assert_int_equal(cancelled->status, KEEL_CANCELLED);
  assert_int_equal(failing->status, KEEL_OK);
  assert_int_equal(skipped->status, KEEL_OUT_OF_MEMORY);
  assert_int_equal(cancelled->calls + failing->calls + skipped->calls, 3);
}
