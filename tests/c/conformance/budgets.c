/* A context's memory budget. */
#include "conformance.h"

enum { KIB = 1024, FLOATS_IN_KIB = 256 };

static int64_t used(keel_device *context) { return int_fact(device_facts(context), "memory_bytes"); }

static void set_budget(int64_t bytes) {
  assert_ok(keel_device_configure(device, ATTRS(int_attr("memory_budget", bytes))));
}

TEST(tensors_fit_a_budget_to_the_byte_and_give_it_back) {
  set_budget(3 * KIB);
  keel_tensor *first = new_tensor(device, KEEL_U8, SHAPE(2 * KIB)), *refused = NULL;
  keel_tensor *part = slice(first, 0, 0, 1, 1);
  assert_fails(keel_tensor_create(device, KEEL_U8, SHAPE(KIB + 1), NONE, &refused), KEEL_OUT_OF_MEMORY,
               "memory_budget of 3072");
  new_tensor(device, KEEL_U8, SHAPE(KIB));
  drop(first);
  assert_int_equal(used(device), 3 * KIB);
  drop(part);
  assert_int_equal(used(device), KIB);
  assert_int_equal(int_fact(device_facts(device), "peak_memory_bytes"), 3 * KIB);
}

TEST(a_failed_allocation_leaves_no_peak) {
  keel_tensor *refused = NULL;
  assert_status(keel_tensor_create(device, KEEL_U8, SHAPE(INT64_C(1) << 47), NONE, &refused), KEEL_OUT_OF_MEMORY);
  assert_int_equal(int_fact(device_facts(device), "peak_memory_bytes"), 0);
}

TEST(running_out_is_that_contexts_error_alone) {
  keel_device *other = open_context();
  keel_tensor *x = zeros(device, SHAPE(FLOATS_IN_KIB)), *refused = NULL;
  keel_event *before = submit_fill(queue, x, 1);
  set_budget(1);
  assert_status(keel_tensor_create(device, KEEL_F32, SHAPE(1), NONE, &refused), KEEL_OUT_OF_MEMORY);
  assert_ok(keel_event_wait(before, PATIENCE));
  assert_ok(keel_event_wait(submit_fill(queue, x, 2), PATIENCE));
  zeros(other, SHAPE(100 * FLOATS_IN_KIB));
  set_budget(0);
  zeros(device, SHAPE(100 * FLOATS_IN_KIB));
}

TEST(workspace_counts_against_the_queues_context_and_a_refused_run_can_be_tried_again) {
  keel_device *other = open_context();
  keel_op *chain = compile(increments(4), other, NONE);
  keel_tensor *x = zeros(other, SHAPE(64 * FLOATS_IN_KIB)), *y = zeros(other, SHAPE(64 * FLOATS_IN_KIB));
  keel_queue *measuring = new_queue(device, NONE);
  assert_ok(keel_op_reserve(chain, TENSORS(x), TENSORS(y), measuring));
  const int64_t needed = queue_fact(measuring, "workspace_bytes");
  assert_int_equal(used(device), needed);
  assert_ok(keel_event_wait(record(measuring), PATIENCE)); /* An event that outlives its queue keeps no workspace. */
  drop(measuring);
  assert_int_equal(used(device), 0);

  set_budget(needed - 1);
  assert_fails(keel_op_run(chain, TENSORS(x), TENSORS(y), queue, NULL), KEEL_OUT_OF_MEMORY, "workspace");
  set_budget(needed);
  /* Growing to the whole budget takes no room for the old workspace, or for a margin. */
  const int64_t most = 60 * FLOATS_IN_KIB;
  submit(queue, chain, TENSORS(slice(x, 0, 0, most, 1)), TENSORS(slice(y, 0, 0, most, 1)));
  assert_ok(keel_event_wait(submit(queue, chain, TENSORS(x), TENSORS(y)), PATIENCE));
  assert_floats(slice(y, 0, most, most + 1, 1), FLOATS(4));
}

TEST(an_operators_own_copy_of_its_constants_counts) {
  keel_tensor *weight = zeros(open_host(1), SHAPE(64, FLOATS_IN_KIB));
  keel_op *op = new_op(device, "linear", ATTRS(constant_attr("weight", weight)));
  assert_in_range(used(device), 64 * KIB, 65 * KIB);
  drop(op);
  assert_in_range(used(device), 0, KIB);
  set_budget(63 * KIB);
  assert_fails(keel_op_create(device, "linear", ATTRS(constant_attr("weight", weight)), &op), KEEL_OUT_OF_MEMORY,
               "memory_budget");
  assert_in_range(used(device), 0, KIB);
}
