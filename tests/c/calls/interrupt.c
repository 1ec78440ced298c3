/* keel_device_set_interrupt(). */
#include <stdatomic.h>
#include <unistd.h>

#include "calls.h"

struct patience {
  keel_device *host;
  keel_op *op;
  int questions, most;
  keel_status inner_call, close;
};

static int32_t lose_patience(void *argument) {
  struct patience *patience = argument;
  static struct rows rows;
  if (patience->op) patience->inner_call = call_on(patience->op, &rows, 1);
  patience->close = keel_device_close(patience->host, 0);
  return ++patience->questions >= patience->most;
}

static struct patience *impatient_host(int64_t threads, int most_questions) {
  struct patience *patience = NEW(struct patience);
  *patience = (struct patience){.host = open_host(threads), .most = most_questions, .inner_call = KEEL_INTERNAL};
  assert_ok(keel_device_set_interrupt(patience->host, lose_patience, NULL, patience));
  return patience;
}

static keel_status plan_days(const keel_kernel_args *args, keel_tiling *tiling) {
  (void)args;
  tiling->tiles[0] = 1000000000;
  return KEEL_OK;
}

static atomic_int tiles_slept;

static keel_status sleep_a_tile(const keel_kernel_args *args, int64_t phase, int64_t tile) {
  (void)args, (void)phase, (void)tile;
  usleep(1000);
  ++tiles_slept;
  return KEEL_OK;
}

TEST(a_run_without_a_queue_is_interrupted_and_the_function_may_call_keel) {
  const keel_port y = {.name = "y", .shape = "1", .dtypes = KEEL_DTYPE_BIT(KEEL_F32)};
  const keel_schema schema = {.size = sizeof schema, .name = "test.days", .outputs = &y, .output_count = 1};
  const keel_custom_op days = {.size = sizeof days, .schema = &schema, .plan = plan_days, .run_tile = sleep_a_tile};
  keel_registration *registration = NULL;
  assert_ok(keel_registration_create(&days, &registration));
  keep_registration(registration);
  for (int threads = 1; threads <= 2; ++threads) {
    struct patience *patience = impatient_host(threads, threads);
    patience->op = new_op(patience->host, "softmax", NONE);
    keel_tensor *result = zeros(patience->host, SHAPE(1));
    tiles_slept = 0;
    assert_fails(keel_op_run(new_op(patience->host, "test.days", NONE), NONE, TENSORS(result), NULL, NULL),
                 KEEL_CANCELLED, "interrupted");
    assert_int_equal(patience->questions, threads);
    if (threads == 1) assert_true(tiles_slept < 300); /* It was asked at the first quarter of a second. */
    assert_int_equal(patience->inner_call, KEEL_OK);
    assert_int_equal(patience->close, KEEL_INVALID_STATE);
    assert_ok(keel_tensor_fill(result, 1, NULL, NULL));
  }
}

TEST(a_submission_to_a_full_queue_is_interrupted_and_adds_nothing) {
  keel_device *host = impatient_host(1, 1)->host;
  keel_queue *queue = new_queue(host, ATTRS(int_attr("depth", 1)));
  keel_tensor *y = zeros(host, SHAPE(1));
  assert_ok(keel_queue_suspend(queue, PATIENCE));
  submit_fill(queue, y, 1);
  assert_fails(keel_tensor_fill(y, 2, queue, NULL), KEEL_CANCELLED, "interrupted");
  assert_ok(keel_queue_resume(queue));
  assert_ok(keel_queue_synchronize(queue, PATIENCE));
  assert_floats(y, FLOATS(1));
}

static void count_release(void *releases) { ++*(int *)releases; }

struct resignation {
  int releases; /* First, for count_release(). */
  int releases_while_asked;
  keel_device *host;
};

static int32_t resign(void *argument) {
  struct resignation *resignation = argument;
  keel_device_set_interrupt(resignation->host, NULL, NULL, NULL);
  resignation->releases_while_asked = resignation->releases;
  return 1;
}

TEST(the_user_is_released_once_it_is_replaced_and_no_call_is_asking) {
  struct resignation *resignation = NEW(struct resignation);
  *resignation = (struct resignation){.releases_while_asked = -1, .host = open_host(1)};
  assert_ok(keel_device_set_interrupt(resignation->host, resign, count_release, resignation));
  keel_queue *queue = new_queue(resignation->host, ATTRS(int_attr("depth", 1)));
  assert_ok(keel_queue_suspend(queue, PATIENCE));
  record(queue);
  keel_event *refused = NULL;
  assert_fails(keel_queue_record(queue, &refused), KEEL_CANCELLED, "interrupted");
  assert_int_equal(resignation->releases_while_asked, 0);
  assert_int_equal(resignation->releases, 1);

  keel_device *other = open_host(1);
  assert_ok(keel_device_set_interrupt(other, resign, count_release, resignation));
  drop(other);
  assert_int_equal(resignation->releases, 2);
}
