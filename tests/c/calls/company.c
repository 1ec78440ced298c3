/* Calls beside one another, and beside work that the scheduler must weigh them against. */
#include <sched.h>
#include <unistd.h>

#include "calls.h"

enum { TILES = 4, CROWD = 6 };

/* test.steps adds 1 to each element, a tile for each, and the first tile waits to be let through. */
struct steps {
  keel_op *op;
  sem_t entered, let_through;
  atomic_int tiles_done;
};

static keel_status plan_steps(const keel_kernel_args *args, keel_tiling *tiling) {
  tiling->tiles[0] = args->outputs[0].layout.type.shape[0];
  return KEEL_OK;
}

static keel_status run_step(const keel_kernel_args *args, int64_t phase, int64_t tile) {
  (void)phase;
  struct steps *steps = args->user;
  if (tile == 0 && (sem_post(&steps->entered) != 0 || !await_post(&steps->let_through))) return KEEL_INTERNAL;
  ((float *)args->outputs[0].data)[tile] += 1;
  ++steps->tiles_done;
  return KEEL_OK;
}

static struct steps *new_steps(keel_device *host) {
  struct steps *steps = NEW(struct steps);
  sem_init(&steps->entered, 0, 0);
  sem_init(&steps->let_through, 0, 0);
  const keel_port y = {.name = "y", .shape = "n", .dtypes = KEEL_DTYPE_BIT(KEEL_F32), .flags = KEEL_PORT_IN_PLACE};
  const keel_schema schema = {.size = sizeof schema, .name = "test.steps", .outputs = &y, .output_count = 1};
  const keel_custom_op op = {
      .size = sizeof op, .schema = &schema, .plan = plan_steps, .run_tile = run_step, .user = steps};
  keel_registration *registration = NULL;
  assert_ok(keel_registration_create(&op, &registration));
  keep_registration(registration);
  steps->op = new_op(host, "test.steps", NONE);
  return steps;
}

struct caller {
  keel_op *op;
  pthread_t thread;
  keel_status status;
  int64_t tiles;
  float y[TILES];
};

static void *call_steps(void *argument) {
  struct caller *caller = argument;
  const keel_tensor_desc y = {sizeof y, KEEL_F32, 0, 1, &caller->tiles, NULL, caller->y, 0};
  caller->status = keel_op_call(caller->op, NONE, LIST(const keel_tensor_desc *, &y));
  return NULL;
}

static void join_caller(void *caller) { pthread_join(((struct caller *)caller)->thread, NULL); }

/* It returns once the call is in its first tile. */
static struct caller *start_caller(struct steps *steps, int64_t tiles) {
  struct caller *caller = NEW(struct caller);
  caller->op = steps->op;
  caller->tiles = tiles;
  assert_int_equal(pthread_create(&caller->thread, NULL, call_steps, caller), 0);
  defer(join_caller, caller);
  assert_true(await_post(&steps->entered));
  return caller;
}

static void assert_each_tile_ran_once(struct caller *caller) {
  run_deferred(caller);
  assert_ok(caller->status);
  assert_memory_equal(caller->y, ((float[]){1, 1, 1, 1}), caller->tiles * sizeof(float));
}

static void set_affinity(void *processors) { assert_int_equal(sched_setaffinity(0, sizeof(cpu_set_t), processors), 0); }

/* OpenMP binds the thread that opens the device to one core, so that the machine seems to have no more. */
static void assert_crowd_runs_side_by_side(int64_t threads, int64_t tiles) {
  cpu_set_t *allowed = NEW(cpu_set_t), *one = NEW(cpu_set_t);
  assert_int_equal(sched_getaffinity(0, sizeof *allowed, allowed), 0);
  defer(set_affinity, allowed);
  CPU_SET(sched_getcpu(), one);
  set_affinity(one);
  settle_threads();
  const int threads_before = thread_count();
  struct steps *steps = new_steps(open_host(threads));
  struct caller *callers[CROWD];
  for (int i = 0; i < CROWD; ++i) callers[i] = start_caller(steps, tiles);
  assert_int_equal(thread_count(), threads_before + CROWD);
  for (int i = 0; i < CROWD; ++i) sem_post(&steps->let_through);
  for (int i = 0; i < CROWD; ++i) assert_each_tile_ran_once(callers[i]);
}

TEST(calls_on_a_context_of_one_thread_run_side_by_side_and_start_no_thread) {
  assert_crowd_runs_side_by_side(1, TILES);
}

TEST(so_do_calls_that_are_too_small_to_share_on_any_context) { assert_crowd_runs_side_by_side(4, 1); }

/* Lets the call's first tile end, and has the device for long enough that the rest would too. */
static keel_status occupy_during_call(void *argument, keel_status status) {
  struct steps *steps = argument;
  sem_post(&steps->let_through);
  while (steps->tiles_done == 0) usleep(100);
  usleep(20000);
  return steps->tiles_done == 1 ? status : KEEL_INTERNAL;
}

TEST(urgent_work_that_arrives_during_a_call_interrupts_it) {
  struct steps *steps = new_steps(open_host(1));
  struct caller *caller = start_caller(steps, TILES);
  keel_queue *urgent = new_queue(open_host(1024), ATTRS(int_attr("priority", 10)));
  assert_ok(keel_queue_occupy(urgent, occupy_during_call, steps, NULL));
  assert_ok(keel_queue_synchronize(urgent, PATIENCE));
  assert_each_tile_ran_once(caller);
}

TEST(closing_waits_for_a_call_and_cancels_the_rest_of_it) {
  keel_device *host = open_host(1);
  struct steps *steps = new_steps(host);
  struct caller *caller = start_caller(steps, TILES);
  assert_status(keel_device_close(host, A_MOMENT), KEEL_TIMEOUT);
  sem_post(&steps->let_through);
  assert_ok(keel_device_close(host, PATIENCE));
  run_deferred(caller);
  assert_int_equal(caller->status, KEEL_CANCELLED);
  assert_int_equal(steps->tiles_done, 1);
}
