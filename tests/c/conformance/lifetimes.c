/* Contexts, closing, and releasing handles at awkward moments. */
#include "conformance.h"

TEST(a_device_says_what_it_is) {
  keel_facts *facts = device_facts(device);
  keel_facts *driver = driver_facts(text_fact(facts, "driver"));
  assert_int_equal(int_fact(driver, "available"), 1);
  assert_in_range(int_fact(facts, "index"), 0, int_fact(driver, "devices") - 1);
  assert_in_range(int_fact(facts, "host_memory"), 0, 1);
  keel_facts *reopened = device_facts(open_device(text_fact(facts, "name"), NONE));
  assert_string_equal(text_fact(reopened, "name"), text_fact(facts, "name"));
}

TEST(an_unknown_device_option_is_refused_by_name) {
  keel_device *refused = POISON;
  assert_refused(keel_device_open(text_fact(device_facts(device), "name"), ATTRS(int_attr("thraeds", 1)), &refused),
                 "thraeds");
  assert_null(refused);
}

TEST(contexts_on_one_processor_share_tensors_and_operators) {
  keel_device *other = open_context();
  keel_tensor *y = zeros(device, SHAPE(2));
  submit(queue, compile(increments(1), other, NONE), TENSORS(counting(other, SHAPE(2))), TENSORS(y));
  assert_ok(keel_queue_synchronize(queue, PATIENCE));
  assert_floats(y, FLOATS(1, 2));
}

TEST(closing_cancels_what_has_not_run_and_calls_its_callbacks) {
  assert_ok(keel_queue_suspend(queue, PATIENCE));
  keel_event *filled = submit_fill(queue, zeros(device, SHAPE(1)), 1);
  struct witness *witness = submit_witness(queue, KEEL_OK);
  assert_ok(keel_device_close(device, PATIENCE));
  assert_status(keel_event_wait(filled, 0), KEEL_CANCELLED);
  assert_int_equal(witness->calls, 1);
  assert_int_equal(witness->status, KEEL_CANCELLED);
}

TEST(a_closed_context_takes_no_new_work) {
  keel_graph *graph = increments(1);
  keel_op *op = compile(graph, device, NONE);
  keel_tensor *x = zeros(device, SHAPE(1)), *y = zeros(device, SHAPE(1));
  assert_ok(keel_device_close(device, PATIENCE));
  assert_ok(keel_device_close(device, 0));

  assert_fails(keel_op_run(op, TENSORS(x), TENSORS(y), queue, NULL), KEEL_CLOSED, "closed");
  assert_status(keel_op_run(op, TENSORS(x), TENSORS(y), NULL, NULL), KEEL_CLOSED);
  assert_status(keel_tensor_fill(x, 1, queue, NULL), KEEL_CLOSED);
  assert_status(keel_queue_record(queue, &(keel_event *){NULL}), KEEL_CLOSED);
  assert_status(keel_queue_create(device, NONE, &(keel_queue *){NULL}), KEEL_CLOSED);
  assert_status(keel_tensor_create(device, KEEL_F32, SHAPE(1), NONE, &(keel_tensor *){NULL}), KEEL_CLOSED);
  assert_status(keel_op_create(device, "gather", NONE, &(keel_op *){NULL}), KEEL_CLOSED);
  assert_status(keel_graph_compile(graph, device, NONE, &(keel_op *){NULL}), KEEL_CLOSED);
}

TEST(closing_one_context_leaves_its_memory_and_the_others_alone) {
  keel_device *other = open_context();
  keel_tensor *theirs = counting(other, SHAPE(2)), *ours = zeros(device, SHAPE(2));
  struct gate *gate = hold_queue(queue);
  assert_ok(keel_tensor_copy(ours, theirs, queue, NULL));
  assert_ok(keel_device_close(other, PATIENCE));
  open_gate(gate);
  assert_ok(keel_queue_synchronize(queue, PATIENCE));
  assert_floats(ours, FLOATS(0, 1));
}

TEST(a_command_belongs_to_the_context_of_its_queue) {
  keel_device *other = open_context();
  keel_op *op = compile(increments(1), other, NONE);
  keel_tensor *y = zeros(other, SHAPE(1));
  assert_ok(keel_queue_suspend(queue, PATIENCE));
  keel_event *event = submit(queue, op, TENSORS(zeros(other, SHAPE(1))), TENSORS(y));
  assert_ok(keel_device_close(device, PATIENCE));
  assert_status(keel_event_wait(event, 0), KEEL_CANCELLED);
  assert_floats(y, FLOATS(0));
}

TEST(closing_times_out_while_a_callback_runs) {
  struct gate *gate = hold_queue(queue);
  assert_status(keel_device_close(device, A_MOMENT), KEEL_TIMEOUT);
  assert_status(keel_queue_record(queue, &(keel_event *){NULL}), KEEL_CLOSED);
  open_gate(gate);
  assert_ok(keel_device_close(device, PATIENCE));
}

TEST(a_processor_works_again_after_its_last_close) {
  keel_tensor *survivor = counting(device, SHAPE(2));
  assert_ok(keel_event_wait(record(queue), PATIENCE));
  assert_ok(keel_device_close(device, PATIENCE));
  keel_device *again = open_context();
  keel_tensor *y = zeros(again, SHAPE(2));
  assert_ok(keel_event_wait(
      submit(new_queue(again, NONE), compile(increments(2), again, NONE), TENSORS(survivor), TENSORS(y)), PATIENCE));
  assert_floats(y, FLOATS(2, 3));
}

TEST(releasing_a_suspended_queue_lets_its_work_run) {
  keel_tensor *x = zeros(device, SHAPE(1));
  assert_ok(keel_queue_suspend(queue, PATIENCE));
  keel_event *filled = submit_fill(queue, x, 1);
  drop(queue);
  assert_ok(keel_event_wait(filled, PATIENCE));
  assert_floats(x, FLOATS(1));
}

static keel_status release_queue(void *user, keel_status status) { return status ? status : keel_queue_release(user); }

TEST(a_callback_may_release_the_last_handle_to_its_queue_and_context) {
  keel_device *context = open_unowned_context();
  keel_queue *own = NULL;
  assert_ok(keel_queue_create(context, NONE, &own));
  assert_ok(keel_device_release(context));
  assert_ok(keel_queue_wait_event(own, record(queue)));
  keel_event *released = NULL;
  assert_ok(keel_queue_callback(own, release_queue, own, &released));
  assert_ok(keel_event_wait(keep_event(released), PATIENCE));
}

/* Drops the `order`th permutation of `handles`. */
static void drop_in_order(void **handles, size_t count, size_t order) {
  for (; count > 0; order /= count--) {
    drop(handles[order % count]);
    handles[order % count] = handles[count - 1];
  }
}

TEST(a_command_runs_whatever_the_order_in_which_its_handles_are_released) {
  enum { ORDERS_OF_FIVE = 120 };
  keel_graph *graph = increments(2);
  keel_tensor *y = zeros(device, SHAPE(2));
  for (size_t order = 0; order < ORDERS_OF_FIVE; ++order) {
    keel_device *context = keep_device(open_unowned_context());
    keel_queue *own = new_queue(context, NONE);
    keel_op *op = compile(graph, context, NONE);
    keel_tensor *x = f32_vector(context, FLOATS((float)order, 0));
    /* Half of the time, the command is running as its handles go. */
    if (order % 2) assert_ok(keel_queue_suspend(own, PATIENCE));
    keel_event *event = submit(own, op, TENSORS(x), TENSORS(y));
    assert_ok(keel_queue_wait_event(queue, event));
    drop_in_order(LIST(void *, context, own, op, x, event), order);
    assert_ok(keel_queue_synchronize(queue, PATIENCE));
    assert_floats(y, FLOATS((float)order + 2, 2));
  }
}
