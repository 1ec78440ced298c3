/* Order, events, callbacks, timeouts, depth, suspension and priority. */
#include "conformance.h"

TEST(commands_run_in_the_order_of_submission) {
  keel_op *twice = new_op(device, "elementwise", ATTRS(text_attr("op", "mul"), real_attr("scalar", 2)));
  keel_op *plus_one = new_op(device, "elementwise", ATTRS(text_attr("op", "add"), real_attr("scalar", 1)));
  keel_tensor *x = zeros(device, SHAPE(1));
  for (int i = 0; i < 20; ++i) {
    assert_ok(keel_op_run(twice, TENSORS(x), TENSORS(x), queue, NULL));
    assert_ok(keel_op_run(plus_one, TENSORS(x), TENSORS(x), queue, NULL));
  }
  assert_ok(keel_queue_synchronize(queue, PATIENCE));
  assert_floats(x, FLOATS((1 << 20) - 1));
  assert_int_equal(queue_fact(queue, "submitted"), 40);
  assert_int_equal(queue_fact(queue, "completed"), 40);
}

TEST(work_goes_on_while_nobody_waits_for_it) {
  keel_tensor *x = zeros(device, SHAPE(2));
  submit_fill(queue, x, 4);
  hold_queue(queue);
  assert_floats(x, FLOATS(4, 4));
}

/* Keel expects such a caller to wait again, and to launch the command itself. The gaps go past a worker's nap. */
TEST(work_goes_on_when_a_caller_who_has_always_waited_does_not) {
  keel_tensor *x = zeros(device, SHAPE(1));
  for (int64_t gap_ns = 0; gap_ns < A_MOMENT; gap_ns = 2 * gap_ns + 10000) {
    for (int i = 0; i < 20; ++i) {
      assert_ok(keel_tensor_fill(x, 0, queue, NULL));
      assert_ok(keel_queue_synchronize(queue, PATIENCE));
    }
    if (gap_ns > 0) pause_for(gap_ns);
    keel_event *event = submit_fill(queue, x, 1);
    PATIENTLY_WHILE(keel_event_wait(event, 0) == KEEL_TIMEOUT) pause_for(A_MOMENT / 20);
    assert_ok(keel_event_wait(event, 0));
  }
}

TEST(a_timeout_ends_the_wait_and_not_the_work) {
  keel_tensor *x = zeros(device, SHAPE(1));
  struct gate *gate = hold_queue(queue);
  keel_event *filled = submit_fill(queue, x, 1);
  const int64_t timeouts[] = {0, A_MOMENT};
  for (size_t i = 0; i < COUNT(timeouts); ++i) {
    assert_status(keel_event_wait(filled, timeouts[i]), KEEL_TIMEOUT);
    assert_status(keel_queue_synchronize(queue, timeouts[i]), KEEL_TIMEOUT);
    assert_status(keel_device_synchronize(device, timeouts[i]), KEEL_TIMEOUT);
  }
  open_gate(gate);
  assert_ok(keel_event_wait(filled, INT64_MAX));
  assert_ok(keel_event_wait(filled, 0));
  assert_ok(keel_queue_synchronize(queue, KEEL_FOREVER));
  assert_floats(x, FLOATS(1));
}

/* -1 if it is absent. */
static int64_t event_fact(keel_event *event, const char *name) {
  keel_facts *facts = NULL;
  assert_ok(keel_event_facts(event, &facts));
  const keel_attr *entry = NULL;
  return keel_facts_find(keep_facts(facts), name, &entry) == KEEL_OK ? int_fact(facts, name) : -1;
}

TEST(an_event_says_when_its_command_began_and_ended) {
  keel_tensor *x = zeros(device, SHAPE(100000));
  const int64_t before = now_ns();
  struct gate *gate = hold_queue(queue);
  const int64_t held = now_ns();
  keel_event *filled = submit_fill(queue, x, 1), *cancelled = submit_fill(queue, x, 2), *marker = record(queue);
  assert_ok(keel_event_cancel(cancelled));
  assert_int_equal(event_fact(filled, "ended"), 0);
  assert_int_equal(event_fact(filled, "end_time_ns"), -1);
  const int64_t opened = now_ns();
  open_gate(gate);
  assert_ok(keel_event_wait(marker, PATIENCE));

  const int64_t start = event_fact(filled, "start_time_ns"), end = event_fact(filled, "end_time_ns");
  const int64_t in_order[] = {before,
                              event_fact(gate->event, "start_time_ns"),
                              held,
                              opened,
                              event_fact(gate->event, "end_time_ns"),
                              start,
                              end,
                              event_fact(cancelled, "end_time_ns"),
                              event_fact(marker, "start_time_ns"),
                              event_fact(marker, "end_time_ns"),
                              now_ns()};
  for (size_t i = 1; i < COUNT(in_order); ++i) {
    if (in_order[i] < in_order[i - 1]) fail_with("instant %zu comes before the one listed above it", i);
  }
  assert_int_equal(event_fact(filled, "ended"), 1);
  assert_in_range(event_fact(filled, "device_ns"), is_host(device) ? 1 : 0, end - start);
  assert_int_equal(event_fact(gate->event, "device_ns"), 0);
  assert_int_equal(event_fact(cancelled, "start_time_ns"), -1);
}

TEST(synchronizing_a_device_waits_for_all_of_its_queues_and_no_others) {
  hold_queue(new_queue(open_context(), NONE));
  keel_event *first = submit_fill(queue, zeros(device, SHAPE(1000)), 1);
  keel_event *second = submit_fill(new_queue(device, NONE), zeros(device, SHAPE(1000)), 2);
  assert_ok(keel_device_synchronize(device, PATIENCE));
  assert_ok(keel_event_wait(first, 0));
  assert_ok(keel_event_wait(second, 0));
}

TEST(a_queue_that_awaits_an_event_leaves_the_device_to_others) {
  keel_queue *consumer = new_queue(device, ATTRS(int_attr("priority", 10)));
  keel_tensor *x = zeros(device, SHAPE(1)), *y = zeros(device, SHAPE(1));
  struct gate *gate = hold_queue(queue);
  assert_ok(keel_queue_wait_event(consumer, submit_fill(queue, x, 6)));
  assert_ok(keel_tensor_copy(y, x, consumer, NULL));

  assert_ok(keel_event_wait(submit_fill(new_queue(device, NONE), zeros(device, SHAPE(1)), 1), PATIENCE));
  assert_status(keel_queue_synchronize(consumer, A_MOMENT), KEEL_TIMEOUT);
  open_gate(gate);
  assert_ok(keel_queue_synchronize(consumer, PATIENCE));
  assert_floats(y, FLOATS(6));
}

TEST(events_order_work_between_this_device_and_the_host) {
  keel_device *host = open_host(1);
  keel_queue *host_queue = new_queue(host, NONE);
  keel_tensor *sent = zeros(host, SHAPE(2)), *here = zeros(device, SHAPE(2));
  keel_tensor *received = zeros(host, SHAPE(2)), *result = zeros(host, SHAPE(2));
  struct gate *gate = hold_queue(host_queue);
  assert_ok(keel_queue_wait_event(queue, submit_fill(host_queue, sent, 8)));
  assert_ok(keel_tensor_copy(here, sent, queue, NULL));
  assert_ok(keel_tensor_copy(received, here, queue, NULL));
  assert_ok(keel_queue_wait_event(host_queue, record(queue)));
  assert_ok(keel_tensor_copy(result, received, host_queue, NULL));

  assert_status(keel_queue_synchronize(queue, A_MOMENT), KEEL_TIMEOUT);
  open_gate(gate);
  assert_ok(keel_queue_synchronize(host_queue, PATIENCE));
  assert_floats(result, FLOATS(8, 8));
}

TEST(a_queue_may_await_an_event_of_its_own_or_one_that_has_ended) {
  keel_event *event = record(queue);
  assert_ok(keel_queue_wait_event(queue, event));
  assert_ok(keel_queue_synchronize(queue, PATIENCE));
  assert_ok(keel_queue_wait_event(queue, event));
  assert_ok(keel_queue_synchronize(queue, PATIENCE));
}

TEST(callbacks_run_once_and_in_order) {
  struct witness *first = submit_witness(queue, KEEL_OK), *second = submit_witness(queue, KEEL_OK);
  assert_ok(keel_event_wait(second->event, PATIENCE));
  assert_int_equal(first->calls, 1);
  assert_int_equal(second->calls, 1);
  assert_int_equal(first->status, KEEL_OK);
  assert_true(first->turn < second->turn);
}

TEST(a_callback_holds_back_its_own_queue_alone) {
  for (int i = 0; i < 4; ++i) hold_queue(new_queue(device, NONE));
  submit_fill(queue, zeros(device, SHAPE(1)), 1);
  assert_ok(keel_event_wait(submit_witness(queue, KEEL_OK)->event, PATIENCE));
}

struct errand {
  keel_tensor *tensor;
  keel_event *behind;
  keel_status waited, synchronized, closed;
};

static keel_status double_the_tensor(void *user, keel_status status) {
  struct errand *errand = user;
  float value = 0;
  if (!status) status = keel_tensor_read(errand->tensor, &value, sizeof value);
  if (!status) status = keel_tensor_fill(errand->tensor, value * 2, NULL, NULL);
  return status ? status : keel_queue_record(queue, &errand->behind);
}

TEST(a_callback_may_run_and_submit_work) {
  struct errand *errand = NEW(struct errand);
  errand->tensor = zeros(device, SHAPE(1));
  submit_fill(queue, errand->tensor, 21);
  assert_ok(keel_queue_callback(queue, double_the_tensor, errand, NULL));
  assert_ok(keel_queue_synchronize(queue, PATIENCE));
  assert_ok(keel_event_wait(keep_event(errand->behind), PATIENCE));
  assert_floats(errand->tensor, FLOATS(42));
}

static keel_status wait_for_itself(void *user, keel_status status) {
  struct errand *errand = user;
  errand->waited = keel_event_wait(errand->behind, PATIENCE);
  errand->synchronized = keel_queue_synchronize(queue, PATIENCE);
  errand->closed = keel_device_close(device, PATIENCE);
  return status;
}

TEST(a_callback_that_would_wait_for_itself_is_refused) {
  struct errand *errand = NEW(struct errand);
  struct gate *gate = hold_queue(queue);
  assert_ok(keel_queue_callback(queue, wait_for_itself, errand, NULL));
  errand->behind = record(queue);
  open_gate(gate);
  assert_ok(keel_event_wait(errand->behind, PATIENCE));
  assert_int_equal(errand->waited, KEEL_INVALID_STATE);
  assert_int_equal(errand->synchronized, KEEL_INVALID_STATE);
  assert_int_equal(errand->closed, KEEL_INVALID_STATE);
  assert_ok(keel_event_wait(record(queue), PATIENCE));
}

TEST(a_full_queue_says_that_it_would_block) {
  const int64_t timeouts[] = {0, A_MOMENT};
  for (size_t i = 0; i < COUNT(timeouts); ++i) {
    keel_queue *shallow = new_queue(device, ATTRS(int_attr("depth", 2), int_attr("submit_timeout_ns", timeouts[i])));
    keel_tensor *x = zeros(device, SHAPE(1));
    struct gate *gate = hold_queue(shallow);
    submit_fill(shallow, x, 1);
    keel_event *event = POISON;
    assert_fails(keel_tensor_fill(x, 2, shallow, &event), KEEL_WOULD_BLOCK, "full");
    assert_null(event);

    open_gate(gate);
    assert_ok(keel_queue_synchronize(shallow, PATIENCE));
    assert_floats(x, FLOATS(1));
    assert_ok(keel_event_wait(record(shallow), PATIENCE));
  }
}

TEST(a_full_queue_blocks_until_there_is_room) {
  keel_queue *shallow = new_queue(device, ATTRS(int_attr("depth", 1)));
  keel_op *plus_one = compile(increments(1), device, NONE);
  keel_tensor *sides[] = {zeros(device, SHAPE(1)), zeros(device, SHAPE(1))};
  for (int i = 0; i < 100; ++i) {
    assert_ok(keel_op_run(plus_one, TENSORS(sides[i % 2]), TENSORS(sides[1 - i % 2]), shallow, NULL));
    assert_true(queue_fact(shallow, "completed") >= i);
  }
  assert_ok(keel_queue_synchronize(shallow, PATIENCE));
  assert_floats(sides[0], FLOATS(100));
}

TEST(queue_options_are_checked_by_name) {
  const keel_attr bad[] = {
      int_attr("priority", 1001), int_attr("priority", -1001), text_attr("priority", "high"),
      int_attr("depth", 0),       int_attr("depth", 1048577),  int_attr("submit_timeout_ns", -2),
      int_attr("priorty", 1),
  };
  keel_queue *refused = NULL;
  for (size_t i = 0; i < COUNT(bad); ++i) assert_refused(keel_queue_create(device, &bad[i], 1, &refused), bad[i].name);
  assert_int_equal(queue_fact(new_queue(device, ATTRS(int_attr("priority", -1000))), "priority"), -1000);
}

TEST(a_suspended_queue_takes_commands_and_runs_none) {
  keel_tensor *x = zeros(device, SHAPE(1));
  assert_ok(keel_queue_suspend(queue, PATIENCE));
  assert_ok(keel_queue_suspend(queue, 0));
  keel_event *filled = submit_fill(queue, x, 1);
  assert_ok(keel_event_wait(submit_fill(new_queue(device, NONE), zeros(device, SHAPE(1)), 1), PATIENCE));
  assert_status(keel_event_wait(filled, A_MOMENT), KEEL_TIMEOUT);
  assert_int_equal(queue_fact(queue, "suspended"), 1);
  assert_floats(x, FLOATS(0));

  assert_ok(keel_queue_resume(queue));
  assert_ok(keel_event_wait(filled, PATIENCE));
  assert_int_equal(queue_fact(queue, "suspended"), 0);
  assert_floats(x, FLOATS(1));
}

TEST(suspending_waits_for_a_running_callback) {
  struct gate *gate = hold_queue(queue);
  struct witness *behind = submit_witness(queue, KEEL_OK);
  assert_status(keel_queue_suspend(queue, A_MOMENT), KEEL_TIMEOUT);
  open_gate(gate);
  assert_ok(keel_queue_suspend(queue, PATIENCE));
  assert_status(keel_event_wait(behind->event, A_MOMENT), KEEL_TIMEOUT);
  assert_int_equal(behind->calls, 0);
}

TEST(suspending_again_and_again_changes_no_result) {
  keel_op *chain = compile(increments(50), device, NONE);
  keel_tensor *x = noise(device, 1, SHAPE(3000)), *expected = zeros(device, SHAPE(3000)),
              *y = zeros(device, SHAPE(3000));
  run(chain, TENSORS(x), TENSORS(expected));
  keel_event *done = submit(queue, chain, TENSORS(x), TENSORS(y));
  for (int i = 0; i < 200 && keel_event_wait(done, 20000) == KEEL_TIMEOUT; ++i) {
    assert_ok(keel_queue_suspend(queue, PATIENCE));
    assert_ok(keel_queue_resume(queue));
  }
  assert_ok(keel_event_wait(done, PATIENCE));
  assert_same_bits(y, expected);
}

enum { BACKLOG = 200 };

struct race {
  keel_queue *rival;
  keel_event *nearly_done;
  keel_status at_the_finish;
};

static keel_status start_rival(void *user, keel_status status) {
  return status ? status : keel_queue_resume(((struct race *)user)->rival);
}

static keel_status look_at_rival(void *user, keel_status status) {
  struct race *race = user;
  race->at_the_finish = keel_event_wait(race->nearly_done, 0);
  return status;
}

/* A queue at priority 0 lets its rival start, and then runs a few commands. Gives whether the rival got far ahead. */
static bool backlog_goes_first(keel_device *context, int64_t priority) {
  struct race *race = NEW(struct race);
  race->rival = new_queue(context, ATTRS(int_attr("priority", priority)));
  keel_queue *own = new_queue(context, NONE);
  keel_tensor *theirs = zeros(context, SHAPE(1)), *ours = zeros(context, SHAPE(1));
  assert_ok(keel_queue_suspend(race->rival, PATIENCE));
  assert_ok(keel_queue_suspend(own, PATIENCE));
  for (int i = 0; i < BACKLOG; ++i) race->nearly_done = submit_fill(race->rival, theirs, 1);
  for (int i = 0; i < BACKLOG / 10; ++i) submit_fill(race->rival, theirs, 1);
  assert_ok(keel_queue_callback(own, start_rival, race, NULL));
  for (int i = 0; i < BACKLOG / 10; ++i) submit_fill(own, ours, 1);
  assert_ok(keel_queue_callback(own, look_at_rival, race, NULL));

  assert_ok(keel_queue_resume(own));
  assert_ok(keel_event_wait(submit_witness(own, KEEL_OK)->event, PATIENCE));
  assert_ok(keel_device_synchronize(context, PATIENCE));
  return race->at_the_finish == KEEL_OK;
}

/* The system may hold up any of Keel's threads, so one round proves nothing against it. */
TEST(priority_decides_which_backlog_goes_first) {
  /* By default a context's commands take the whole device, and so cannot run side by side. */
  set_setting("KEEL_THREADS", NULL);
  set_setting("OMP_NUM_THREADS", NULL);
  keel_device *context = open_device(text_fact(device_facts(device), "name"), NONE);
  bool decided = false;
  PATIENTLY_WHILE(!decided) {
    void *scope = open_scope();
    decided = backlog_goes_first(context, 1) && !backlog_goes_first(context, -1);
    close_scope(scope);
  }
  assert_true(decided);
}
