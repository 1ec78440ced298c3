/* One long operator gives way to urgent work, and ends with the same bits. */
#include "conformance.h"

/* It grows until the operator is long enough to catch, however fast the device is. */
enum { FEWEST_ROWS = 64, MOST_ROWS = 1 << 16, COLUMNS = 4096, ATTEMPTS = 6 };

static bool has_ended(keel_event *event) { return keel_event_wait(event, 0) != KEEL_TIMEOUT; }

/* Whether urgent work that was submitted after the operator had begun ended before it. */
static bool is_overtaken(keel_event *slow, keel_queue *urgent, keel_tensor *small) {
  const int64_t interruptions = queue_fact(queue, "interruptions");
  while (!has_ended(slow)) {
    assert_ok(keel_event_wait(submit_fill(urgent, small, 1), PATIENCE));
    if (queue_fact(queue, "interruptions") > interruptions && !has_ended(slow)) return true;
    keel_event_wait(slow, A_MOMENT / 20);
  }
  return false;
}

TEST(urgent_work_overtakes_one_long_operator_which_keeps_its_bits) {
  const char *driver = text_fact(device_facts(device), "driver");
  if (strcmp(driver, "opencl") != 0 && strcmp(driver, "cuda") != 0) {
    skip_because("only the GPU drivers slice kernels; the host's own suite stops its operators");
  }
  keel_op *op = new_op(device, "softmax", NONE);
  keel_queue *urgent = new_queue(device, ATTRS(int_attr("priority", 1)));
  keel_tensor *small = zeros(device, SHAPE(1));
  assert_ok(keel_event_wait(submit_fill(urgent, small, 1), PATIENCE));

  for (int64_t rows = FEWEST_ROWS; rows <= MOST_ROWS; rows *= 4) {
    void *scope = open_scope();
    keel_tensor *x = noise(device, 1, SHAPE(rows, COLUMNS));
    keel_tensor *expected = new_tensor(device, KEEL_F32, SHAPE(rows, COLUMNS));
    keel_tensor *y = new_tensor(device, KEEL_F32, SHAPE(rows, COLUMNS));
    run(op, TENSORS(x), TENSORS(expected));
    for (int attempt = 0; attempt < ATTEMPTS; ++attempt) {
      assert_ok(keel_tensor_fill(y, NAN, NULL, NULL));
      if (!is_overtaken(submit(queue, op, TENSORS(x), TENSORS(y)), urgent, small)) continue;
      assert_ok(keel_queue_synchronize(queue, PATIENCE));
      assert_same_bits(y, expected);
      /* The last row alone is too brief to be cut. */
      keel_tensor *last = new_tensor(device, KEEL_F32, SHAPE(1, COLUMNS));
      run(op, TENSORS(slice(x, 0, rows - 1, rows, 1)), TENSORS(last));
      assert_same_bits(slice(y, 0, rows - 1, rows, 1), last);
      close_scope(scope);
      return;
    }
    close_scope(scope);
  }
  fail_with("urgent work never overtook the operator");
}
