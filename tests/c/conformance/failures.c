/* Failed and cancelled commands, and how far each reaches. */
#include "conformance.h"

TEST(a_failure_reaches_all_that_is_behind_it) {
  keel_tensor *x = zeros(device, SHAPE(1));
  struct gate *gate = hold_queue(queue);
  keel_event *before = submit_fill(queue, x, 1);
  keel_event *failed = submit_failure(queue, device);
  keel_event *behind = record(queue);
  struct witness *witness = submit_witness(queue, KEEL_OK);
  open_gate(gate);

  assert_fails(keel_queue_synchronize(queue, PATIENCE), KEEL_OUT_OF_RANGE, "index");
  assert_fails(keel_device_synchronize(device, PATIENCE), KEEL_OUT_OF_RANGE, "index");
  assert_ok(keel_event_wait(before, 0));
  assert_fails(keel_event_wait(failed, 0), KEEL_OUT_OF_RANGE, "index");
  assert_fails(keel_event_wait(behind, PATIENCE), KEEL_OUT_OF_RANGE, "index");
  assert_status(keel_event_wait(witness->event, PATIENCE), KEEL_OUT_OF_RANGE);
  assert_int_equal(witness->calls, 1);
  assert_int_equal(witness->status, KEEL_OUT_OF_RANGE);
}

TEST(the_work_behind_a_failure_fails_too) {
  keel_tensor *x = zeros(device, SHAPE(1));
  struct gate *gate = hold_queue(queue);
  submit_failure(queue, device);
  keel_event *behind = submit_fill(queue, x, 1);
  open_gate(gate);
  assert_status(keel_event_wait(behind, PATIENCE), KEEL_OUT_OF_RANGE);
  /* Another device may have been given the work before the failure was known. */
  if (is_host(device)) assert_floats(x, FLOATS(0));
}

/* A device holds many such commands at once, and their ends are seen together. */
TEST(a_failure_in_a_burst_of_brief_commands_spares_those_before_it) {
  enum { BURST = 40 };
  keel_tensor *x = zeros(device, SHAPE(1));
  for (int place = 1; place < BURST; place += 6) {
    keel_event *events[BURST];
    struct gate *gate = hold_queue(queue);
    for (int i = 0; i < BURST; ++i) events[i] = i == place ? submit_failure(queue, device) : submit_fill(queue, x, i);
    open_gate(gate);
    assert_fails(keel_queue_synchronize(queue, PATIENCE), KEEL_OUT_OF_RANGE, "index");
    for (int i = 0; i < BURST; ++i)
      assert_status(keel_event_wait(events[i], 0), i < place ? KEEL_OK : KEEL_OUT_OF_RANGE);
    assert_ok(keel_queue_reset(queue));
  }
}

TEST(a_failed_queue_refuses_work_until_it_is_reset) {
  keel_tensor *x = zeros(device, SHAPE(1));
  keel_event *failed = submit_failure(queue, device);
  assert_status(keel_event_wait(failed, PATIENCE), KEEL_OUT_OF_RANGE);
  assert_int_equal(queue_fact(queue, "failed"), 1);
  keel_event *refused = POISON;
  assert_fails(keel_tensor_fill(x, 1, queue, &refused), KEEL_OUT_OF_RANGE, "index");
  assert_null(refused);

  assert_ok(keel_queue_reset(queue));
  assert_int_equal(queue_fact(queue, "failed"), 0);
  submit_fill(queue, x, 2);
  assert_ok(keel_queue_synchronize(queue, PATIENCE));
  assert_floats(x, FLOATS(2));
  assert_status(keel_event_wait(failed, 0), KEEL_OUT_OF_RANGE);
}

TEST(a_reset_does_not_revive_the_commands_behind_the_failure) {
  keel_tensor *x = zeros(device, SHAPE(1));
  struct gate *gate = hold_queue(queue);
  keel_event *failed = submit_failure(queue, device);
  submit_witness(queue, KEEL_OK);
  keel_event *behind = submit_fill(queue, x, 1);
  open_gate(gate);
  assert_status(keel_event_wait(failed, PATIENCE), KEEL_OUT_OF_RANGE);
  assert_ok(keel_queue_reset(queue));

  assert_ok(keel_event_wait(record(queue), PATIENCE));
  assert_status(keel_event_wait(behind, 0), KEEL_OUT_OF_RANGE);
  assert_floats(x, FLOATS(0));
}

TEST(a_failure_spreads_to_the_queues_that_await_it_and_to_no_others) {
  keel_queue *awaiting = new_queue(open_host(1), NONE), *bystander = new_queue(device, NONE);
  struct gate *gate = hold_queue(queue);
  assert_ok(keel_queue_wait_event(awaiting, submit_failure(queue, device)));
  open_gate(gate);
  assert_fails(keel_queue_synchronize(awaiting, PATIENCE), KEEL_OUT_OF_RANGE, "index");
  assert_ok(keel_event_wait(submit_fill(bystander, zeros(device, SHAPE(1)), 1), PATIENCE));
}

TEST(a_failed_run_with_no_queue_leaves_nothing_behind) {
  keel_op *gather = new_op(device, "gather", NONE);
  keel_tensor *x = counting(device, SHAPE(3)), *y = zeros(device, SHAPE(1));
  assert_fails(keel_op_run(gather, TENSORS(x, i64_vector(device, INTS(-4))), TENSORS(y), NULL, NULL), KEEL_OUT_OF_RANGE,
               "index");
  run(gather, TENSORS(x, i64_vector(device, INTS(-1))), TENSORS(y));
  assert_floats(y, FLOATS(2));
  assert_ok(keel_device_synchronize(device, PATIENCE));
}

TEST(the_failure_of_a_released_queue_reaches_its_device_once) {
  struct gate *gate = hold_queue(queue);
  submit_failure(queue, device);
  drop(queue);
  open_gate(gate);
  assert_fails(keel_device_synchronize(device, PATIENCE), KEEL_OUT_OF_RANGE, "index");
  assert_ok(keel_device_synchronize(device, PATIENCE));
}

TEST(a_callback_can_fail_its_queue) {
  assert_status(keel_event_wait(submit_witness(queue, KEEL_IO_ERROR)->event, PATIENCE), KEEL_IO_ERROR);
  assert_fails(keel_queue_synchronize(queue, PATIENCE), KEEL_IO_ERROR, "callback");
}

static keel_status explain_a_failure(void *message, keel_status status) {
  return status == KEEL_OK ? keel_set_last_error(KEEL_IO_ERROR, message) : status;
}

static keel_status pass_on_a_failure(void *user, keel_status status) {
  (void)user, (void)status;
  const keel_schema *schema = NULL;
  return keel_schema_find("no_such_operator", &schema);
}

static keel_status fail_for_another_reason(void *user, keel_status status) {
  pass_on_a_failure(user, status);
  return KEEL_IO_ERROR;
}

static keel_status fail_silently(void *user, keel_status status) {
  (void)user, (void)status;
  return KEEL_NOT_FOUND;
}

static const char *message_of(bool occupies, keel_callback_fn callback, void *user, keel_status expected) {
  keel_event *event = NULL;
  assert_ok((occupies ? keel_queue_occupy : keel_queue_callback)(queue, callback, user, &event));
  assert_status(keel_event_wait(keep_event(event), PATIENCE), expected);
  const char *message = case_text("%s", keel_last_error());
  assert_fails(keel_queue_synchronize(queue, PATIENCE), expected, message);
  assert_ok(keel_queue_reset(queue));
  return message;
}

TEST(a_failed_callback_has_the_message_that_goes_with_its_status_and_no_other) {
  for (int occupies = 0; occupies < 2; ++occupies) {
    assert_string_equal(message_of(occupies, explain_a_failure, "the disk is full", KEEL_IO_ERROR),
                        "a callback returned KEEL_IO_ERROR: the disk is full");
    assert_contains(message_of(occupies, pass_on_a_failure, NULL, KEEL_NOT_FOUND), "no_such_operator");
    assert_string_equal(message_of(occupies, fail_silently, NULL, KEEL_NOT_FOUND),
                        "a callback returned KEEL_NOT_FOUND");
    assert_string_equal(message_of(occupies, fail_for_another_reason, NULL, KEEL_IO_ERROR),
                        "a callback returned KEEL_IO_ERROR");
  }
}

TEST(a_callback_cannot_make_an_ended_command_look_unfinished) {
  const keel_status status = keel_event_wait(submit_witness(queue, KEEL_TIMEOUT)->event, PATIENCE);
  assert_int_not_equal(status, KEEL_OK);
  assert_int_not_equal(status, KEEL_TIMEOUT);
}

TEST(cancelling_one_command_touches_no_other) {
  keel_tensor *x = zeros(device, SHAPE(3));
  struct gate *gate = hold_queue(queue);
  keel_event *first = submit_fill(queue, slice(x, 0, 0, 1, 1), 1);
  keel_event *second = submit_fill(queue, slice(x, 0, 1, 2, 1), 2);
  submit_fill(queue, slice(x, 0, 2, 3, 1), 3);
  assert_ok(keel_event_cancel(second));
  assert_status(keel_event_wait(second, A_MOMENT), KEEL_TIMEOUT);
  open_gate(gate);

  assert_ok(keel_queue_synchronize(queue, PATIENCE));
  assert_status(keel_event_wait(second, 0), KEEL_CANCELLED);
  assert_floats(x, FLOATS(1, 0, 3));
  assert_ok(keel_event_cancel(first));
  assert_ok(keel_event_wait(first, 0));
}

TEST(a_cancelled_event_fails_the_queue_that_awaits_it) {
  keel_queue *awaiting = new_queue(device, NONE);
  struct gate *gate = hold_queue(queue);
  keel_event *event = record(queue);
  assert_ok(keel_queue_wait_event(awaiting, event));
  assert_ok(keel_event_cancel(event));
  open_gate(gate);
  assert_status(keel_queue_synchronize(awaiting, PATIENCE), KEEL_CANCELLED);
  assert_int_equal(queue_fact(awaiting, "failed"), 1);
  assert_int_equal(queue_fact(queue, "failed"), 0);
}

TEST(a_suspended_queue_can_be_cancelled_and_used_again) {
  keel_tensor *x = zeros(device, SHAPE(1));
  assert_ok(keel_queue_suspend(queue, PATIENCE));
  keel_event *filled = submit_fill(queue, x, 1);
  struct witness *witness = submit_witness(queue, KEEL_OK);
  assert_ok(keel_queue_cancel(queue));
  assert_status(keel_event_wait(filled, PATIENCE), KEEL_CANCELLED);
  assert_status(keel_event_wait(witness->event, PATIENCE), KEEL_CANCELLED);
  assert_int_equal(witness->calls, 1);
  assert_int_equal(witness->status, KEEL_CANCELLED);
  assert_floats(x, FLOATS(0));

  assert_ok(keel_queue_resume(queue));
  assert_ok(keel_event_wait(submit_fill(queue, x, 2), PATIENCE));
  assert_floats(x, FLOATS(2));
}

TEST(cancelling_frees_a_queue_from_an_event_that_never_ends) {
  keel_queue *stuck = new_queue(device, NONE);
  assert_ok(keel_queue_wait_event(queue, hold_queue(stuck)->event));
  assert_ok(keel_queue_cancel(queue));
  assert_ok(keel_event_wait(record(queue), PATIENCE));
}
