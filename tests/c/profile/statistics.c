/* The statistics that are always kept. */
#include <time.h>

#include "profile.h"

static keel_facts *statistics(const char *group) {
  keel_facts *facts = NULL;
  assert_ok(keel_statistics(&facts));
  return nested_facts(keep_facts(facts), group);
}

static keel_facts *timing(const char *op, const char *stage) {
  return nested_facts(nested_facts(statistics("operators"), op), stage);
}

static bool has(keel_facts *facts, const char *name) {
  const keel_attr *entry = NULL;
  return keel_facts_find(facts, name, &entry) == KEEL_OK;
}

TEST(preparing_planning_and_executing_are_counted_apart) {
  const char *const devices[] = {"host", "mock"};
  for (size_t i = 0; i < COUNT(devices); ++i) {
    keel_device *device = open_device(devices[i], NONE);
    keel_tensor *x = zeros(device, SHAPE(3)), *longer = zeros(device, SHAPE(5));
    assert_ok(keel_statistics_reset());
    assert_false(has(statistics("operators"), "fill"));
    keel_op *op = new_op(device, "elementwise", ATTRS(text_attr("op", "add"), real_attr("scalar", 1)));
    for (int runs = 0; runs < 7; ++runs) run(op, TENSORS(runs % 2 ? x : longer), TENSORS(runs % 2 ? x : longer));
    assert_status(keel_op_run(op, TENSORS(x), TENSORS(longer), NULL, NULL), KEEL_INVALID_ARGUMENT);
    assert_int_equal(int_fact(timing("elementwise", "prepare"), "count"), 1);
    assert_int_equal(int_fact(timing("elementwise", "plan"), "count"), 3);
    assert_int_equal(int_fact(timing("elementwise", "plan"), "failures"), 1);
    assert_int_equal(int_fact(timing("elementwise", "execute"), "count"), 7);
    assert_int_equal(int_fact(timing("elementwise", "execute"), "failures"), 0);
  }
}

TEST(a_failure_is_counted_and_what_it_skips_is_not) {
  keel_device *host = open_host(1);
  keel_queue *queue = new_queue(host, NONE);
  keel_tensor *x = zeros(host, SHAPE(1));
  struct gate *gate = hold_queue(queue);
  submit_failure(queue, host);
  keel_event *skipped = submit_fill(queue, x, 1);
  assert_ok(keel_statistics_reset());
  open_gate(gate);
  assert_status(keel_event_wait(skipped, PATIENCE), KEEL_OUT_OF_RANGE);
  assert_int_equal(int_fact(timing("gather", "execute"), "failures"), 1);
  assert_false(has(statistics("operators"), "fill"));
}

TEST(a_graphs_steps_count_under_their_own_names) {
  keel_device *devices[] = {open_host(2), open_device("mock", NONE), open_device("mock", ATTRS(int_attr("slice", 1)))};
  for (size_t i = 0; i < COUNT(devices); ++i) {
    keel_op *chain = compile(increments(5), devices[i], NONE);
    keel_tensor *x = zeros(devices[i], SHAPE(100000)), *y = zeros(devices[i], SHAPE(100000));
    assert_ok(keel_statistics_reset());
    for (int twice = 0; twice < 2; ++twice) run(chain, TENSORS(x), TENSORS(y));
    assert_int_equal(int_fact(timing("graph", "execute"), "count"), 2);
    assert_int_equal(int_fact(timing("elementwise", "execute"), "count"), 10);
    assert_in_range(int_fact(timing("elementwise", "execute"), "total_ns"), 1,
                    int_fact(timing("graph", "execute"), "total_ns"));
  }
}

static keel_status plan_one_tile(const keel_kernel_args *args, keel_tiling *tiling) {
  (void)args;
  tiling->tiles[0] = 1;
  return KEEL_OK;
}

/* Lasts at least as many nanoseconds as `user` says, and writes there how long it really took. */
static keel_status dawdle(const keel_kernel_args *args, int64_t phase, int64_t tile) {
  (void)phase, (void)tile;
  int64_t *ns = args->user;
  const int64_t start = now_ns();
  while (now_ns() - start < *ns) continue;
  *ns = now_ns() - start;
  return KEEL_OK;
}

static int ascending(const void *a, const void *b) {
  return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

/* Each run's time lies between what its tile measured and what its caller did, and so does each rank of them. */
TEST(percentiles_agree_with_the_runs_own_clocks) {
  enum { RUNS = 100 };
  static const keel_port y = {.name = "y", .shape = "1", .dtypes = KEEL_DTYPE_BIT(KEEL_F32)};
  static const keel_schema schema = {.size = sizeof schema, .name = "test.dawdle", .outputs = &y, .output_count = 1};
  int64_t *ns = NEW(int64_t), inner[RUNS], outer[RUNS], inner_total = 0, outer_total = 0;
  const keel_custom_op definition = {
      .size = sizeof definition, .schema = &schema, .plan = plan_one_tile, .run_tile = dawdle, .user = ns};
  keel_registration *registration = NULL;
  assert_ok(keel_registration_create(&definition, &registration));
  keep_registration(registration);
  keel_device *host = open_host(1);
  keel_op *op = new_op(host, "test.dawdle", NONE);
  keel_tensor *out = zeros(host, SHAPE(1));
  for (int i = 0; i < RUNS; ++i) {
    *ns = 20000 + 200 * (i * 37 % RUNS) * (i * 37 % RUNS);
    const int64_t start = now_ns();
    run(op, NONE, TENSORS(out));
    outer_total += outer[i] = now_ns() - start;
    inner_total += inner[i] = *ns;
  }
  qsort(inner, RUNS, sizeof *inner, ascending);
  qsort(outer, RUNS, sizeof *outer, ascending);
  keel_facts *executed = timing("test.dawdle", "execute");
  assert_in_range(int_fact(executed, "total_ns"), inner_total, outer_total);
  assert_in_range(int_fact(executed, "min_ns"), inner[0], outer[0]);
  assert_in_range(int_fact(executed, "max_ns"), inner[RUNS - 1], outer[RUNS - 1]);
  const int percents[] = {50, 90, 99};
  for (size_t i = 0; i < COUNT(percents); ++i) {
    const int rank = percents[i] - 1;
    assert_in_range(int_fact(executed, case_text("p%d_ns", percents[i])), inner[rank] * 93 / 100,
                    outer[rank] * 107 / 100);
  }
}

TEST(memory_is_summed_over_contexts_and_its_peak_can_be_reset) {
  keel_device *first = open_host(1), *second = open_host(1);
  assert_ok(keel_statistics_reset());
  keel_tensor *brief = new_tensor(first, KEEL_U8, SHAPE(1000));
  new_tensor(second, KEEL_U8, SHAPE(24));
  drop(brief);
  assert_int_equal(int_fact(nested_facts(statistics("devices"), "host"), "memory_bytes"), 24);
  assert_int_equal(int_fact(nested_facts(statistics("devices"), "host"), "peak_memory_bytes"), 1024);
  assert_ok(keel_statistics_reset());
  assert_int_equal(int_fact(nested_facts(statistics("devices"), "host"), "peak_memory_bytes"), 24);
}

TEST(a_queues_time_preempted_is_kept_and_reset) {
  keel_device *host = open_host(1);
  keel_queue *queue = new_queue(host, ATTRS(text_attr("name", "batch")));
  interrupt_a_graph(host, queue);
  const char *id = case_text("%lld", (long long)queue_fact(queue, "id"));
  keel_facts *times = nested_facts(statistics("queues"), id);
  assert_string_equal(text_fact(times, "name"), "batch");
  assert_true(int_fact(times, "preempted_ns") >= A_MOMENT);
  assert_true(int_fact(times, "device_ns") > 0);
  assert_ok(keel_statistics_reset());
  assert_int_equal(int_fact(nested_facts(statistics("queues"), id), "preempted_ns"), 0);
  assert_int_equal(queue_fact(queue, "preempted_ns"), int_fact(times, "preempted_ns"));
}

TEST(a_vendors_calls_and_their_failures_are_counted) {
  keel_device *mock = open_device("mock", ATTRS(int_attr("fail_allocation", 2)));
  assert_ok(keel_statistics_reset());
  keel_tensor *refused = NULL;
  new_tensor(mock, KEEL_F32, SHAPE(1));
  assert_int_not_equal(keel_tensor_create(mock, KEEL_F32, SHAPE(1), NONE, &refused), KEEL_OK);
  keel_facts *calls = nested_facts(nested_facts(statistics("vendors"), "mockrt"), "mockrt_malloc");
  assert_int_equal(int_fact(calls, "count"), 2);
  assert_int_equal(int_fact(calls, "failures"), 1);
}
