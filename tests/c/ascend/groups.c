/* Collectives through HCCL. The ranks are queues of this process, on three devices, and the host is the oracle. */
#include "ascend.h"

#define RANKS 3

struct rank {
  const char *name;
  int32_t number;
  keel_device *device;
  keel_group *group;
  keel_queue *queue;
};

static void *join_as(void *argument) {
  struct rank *rank = argument;
  keel_group_join(rank->device, rank->name, rank->number, RANKS, NONE, PATIENCE, &rank->group);
  return NULL;
}

/* Each digit is an NPU, and 'h' is the host. */
static struct rank *form(const char *devices) {
  struct rank *ranks = case_memory(RANKS * sizeof *ranks);
  pthread_t threads[RANKS];
  for (int32_t i = 0; i < RANKS; ++i) {
    keel_device *device = devices[i] == 'h' ? open_host(1) : open_npu(devices[i] - '0');
    ranks[i] = (struct rank){case_text("ascend-%d", getpid()), i, device, NULL, new_queue(device, NONE)};
  }
  for (int i = 0; i < RANKS; ++i) assert_int_equal(pthread_create(&threads[i], NULL, join_as, &ranks[i]), 0);
  for (int i = 0; i < RANKS; ++i) pthread_join(threads[i], NULL);
  for (int i = 0; i < RANKS; ++i) assert_non_null(keep_group(ranks[i].group));
  return ranks;
}

static struct rank alone(void) {
  keel_device *device = open_npu(0);
  keel_group *group = NULL;
  assert_ok(keel_group_join(device, "alone", 0, 1, NONE, PATIENCE, &group));
  return (struct rank){.device = device, .group = keep_group(group), .queue = new_queue(device, NONE)};
}

struct started {
  keel_event *event;
  keel_tensor *y;
};

static keel_op *collective(const struct rank *rank, const char *name, const keel_attr *attrs, size_t count) {
  keel_attr all[8] = {{.name = "group", .kind = KEEL_ATTR_HANDLE, .handle = rank->group}};
  for (size_t i = 0; i < count; ++i) all[i + 1] = attrs[i];
  keel_op *op = NULL;
  assert_ok(keel_op_create(rank->device, name, all, count + 1, &op));
  return keep_op(op);
}

/* Small whole numbers, so that every type holds each result exactly, in any order of summing. */
static keel_tensor *input_of(const struct rank *rank, keel_dtype dtype, const int64_t *shape, size_t axes) {
  keel_tensor *wide = zeros(open_host(1), shape, axes), *x = new_tensor(rank->device, dtype, shape, axes);
  float *values = describe(wide).memory;
  for (size_t i = 0; i < element_count(wide); ++i)
    values[i] = (float)((i * i + i / 5 + (i + 2) * rank->number) % 7) - 2;
  assert_ok(keel_tensor_write(x, contents(converted(wide, dtype)), byte_count(x)));
  return x;
}

static struct started start(const struct rank *rank, const char *name, keel_tensor *x, const keel_attr *attrs,
                            size_t count) {
  keel_op *op = collective(rank, name, attrs, count);
  const keel_tensor_desc desc = describe(x);
  keel_tensor_type given = {desc.dtype, (int32_t)desc.rank, {0}}, result;
  memcpy(given.shape, desc.shape, desc.rank * sizeof *desc.shape);
  assert_ok(keel_op_infer(op, &given, 1, &result, 1));
  keel_tensor *y = new_tensor(rank->device, result.dtype, result.shape, result.rank);
  return (struct started){submit(rank->queue, op, TENSORS(x), TENSORS(y)), y};
}

static void assert_alike(struct started (*runs)[RANKS]) {
  for (int i = 0; i < RANKS; ++i) {
    assert_ok(keel_event_wait(runs[0][i].event, PATIENCE));
    assert_ok(keel_event_wait(runs[1][i].event, PATIENCE));
    assert_floats(converted(runs[0][i].y, KEEL_F32), contents(converted(runs[1][i].y, KEEL_F32)),
                  element_count(runs[1][i].y));
  }
}

static struct rank *groups[2];

static void compare(const char *name, keel_dtype dtype, const int64_t *shape, size_t axes, const keel_attr *attrs,
                    size_t count) {
  printf("%s of %s\n", name, keel_dtype_name(dtype));
  void *scope = open_scope();
  struct started runs[2][RANKS];
  for (int i = 0; i < 2 * RANKS; ++i) {
    const struct rank *rank = &groups[i / RANKS][i % RANKS];
    runs[i / RANKS][i % RANKS] = start(rank, name, input_of(rank, dtype, shape, axes), attrs, count);
  }
  assert_alike(runs);
  close_scope(scope);
}

static void form_both(void) {
  groups[0] = form("012");
  groups[1] = form("hhh");
}

TEST(reductions_match_the_hosts) {
  form_both();
  const keel_dtype dtypes[] = {KEEL_F32, KEEL_F16, KEEL_BF16, KEEL_I8, KEEL_I32, KEEL_I64};
  const char *const ops[] = {"sum", "prod", "min", "max"};
  for (size_t i = 0; i < COUNT(dtypes) * COUNT(ops); ++i) {
    const keel_dtype dtype = dtypes[i / COUNT(ops)];
    const keel_attr op = text_attr("op", ops[i % COUNT(ops)]);
    if (dtype == KEEL_BF16 && i % COUNT(ops) == 1) continue;
    compare("all_reduce", dtype, SHAPE(7), &op, 1);
    compare("reduce_scatter", dtype, SHAPE(3, 6), ATTRS(op, int_attr("axis", (int64_t)i % 2)));
    compare("reduce_scatter_v", dtype, SHAPE(5, 2), ATTRS(op, ints_attr("counts", INTS(3, 0, 2))));
  }
  assert_true(cann_double_calls("HcclReduceScatterV") > 0);
  compare("reduce_scatter_v", KEEL_F32, SHAPE(5, 2),
          ATTRS(ints_attr("counts", INTS(2, 3, 1)), ints_attr("offsets", INTS(3, 1, 1))));
  compare("all_reduce", KEEL_F32, SHAPE(0), NONE);
  compare("all_reduce", KEEL_F32, SHAPE(100000), NONE);
}

TEST(the_first_910_is_not_taken_for_an_atlas_a2) {
  set_setting("CANN_DOUBLE_SOC", "Ascend910B");
  reload_library();
  form_both();
  compare("reduce_scatter_v", KEEL_F32, SHAPE(5, 2), ATTRS(ints_attr("counts", INTS(3, 0, 2))));
}

TEST(what_a_chips_hccl_lacks_is_refused_before_it_is_called) {
  set_setting("CANN_DOUBLE_SOC", "Ascend310P3");
  reload_library();
  const keel_dtype dtypes[] = {KEEL_BF16, KEEL_I64, KEEL_F32};
  for (size_t i = 0; i < COUNT(dtypes); ++i) {
    const struct rank rank = alone();
    keel_tensor *x = new_tensor(rank.device, dtypes[i], SHAPE(4));
    keel_event *event = start(&rank, dtypes[i] == KEEL_F32 ? "broadcast" : "all_reduce", x, NONE).event;
    assert_fails(keel_event_wait(event, PATIENCE), KEEL_UNSUPPORTED, "on the Ascend310P3");
  }
}

TEST(groups_on_one_npu_connect_one_at_a_time) {
  const struct rank ranks[] = {alone(), alone()};
  keel_tensor *x = counting(ranks[0].device, SHAPE(4));
  const struct started runs[] = {start(&ranks[0], "all_reduce", x, NONE), start(&ranks[1], "all_reduce", x, NONE)};
  for (size_t i = 0; i < COUNT(runs); ++i) {
    assert_ok(keel_event_wait(runs[i].event, PATIENCE));
    assert_floats(runs[i].y, contents(x), 4);
  }
}

TEST(moves_match_the_hosts) {
  form_both();
  const keel_dtype dtypes[] = {KEEL_F32, KEEL_F64, KEEL_BOOL};
  for (size_t i = 0; i < COUNT(dtypes); ++i) {
    compare("broadcast", dtypes[i], SHAPE(5), ATTRS(int_attr("root", (int64_t)i)));
    compare("all_gather", dtypes[i], SHAPE(2, 3), ATTRS(int_attr("axis", (int64_t)i - 1)));
    compare("all_to_all", dtypes[i], SHAPE(6, 3), NONE);
  }
  for (int64_t axes = 1; axes < 4; ++axes) {
    compare("all_to_all", KEEL_F32, SHAPE(6, 3, 2),
            ATTRS(int_attr("split_axis", axes / 2), int_attr("concat_axis", axes % 2)));
  }
  compare("all_gather", KEEL_F32, SHAPE(2, 0), NONE);

  const int64_t sent[RANKS][RANKS] = {{1, 0, 3}, {0, 0, 0}, {2, 0, 1}};
  struct started runs[2][RANKS];
  for (int i = 0; i < 2 * RANKS; ++i) {
    const int own = i % RANKS;
    const struct rank *rank = &groups[i / RANKS][own];
    keel_tensor *x = input_of(rank, KEEL_I32, SHAPE(sent[own][0] + sent[own][1] + sent[own][2], 2));
    runs[i / RANKS][own] = start(rank, "all_to_all", x,
                                 ATTRS(ints_attr("send_counts", sent[own], RANKS),
                                       ints_attr("recv_counts", INTS(sent[0][own], sent[1][own], sent[2][own]))));
  }
  assert_alike(runs);
  for (int i = 0; i < 2 * RANKS; ++i) {
    const struct rank *rank = &groups[i / RANKS][i % RANKS];
    runs[i / RANKS][i % RANKS] = start(rank, "all_to_all", input_of(rank, KEEL_F16, SHAPE(i % RANKS + 1, 2, 4)),
                                       ATTRS(int_attr("split_axis", 2), ints_attr("send_counts", sent[0], RANKS),
                                             ints_attr("recv_counts", INTS(1, 2, 3))));
  }
  assert_alike(runs);
}

TEST(collectives_in_place_keep_their_order_while_a_rank_is_late) {
  const struct rank *ranks = form("012");
  keel_tensor *x[RANKS];
  for (int i = 0; i < RANKS; ++i) {
    x[i] = counting(ranks[i].device, SHAPE(3));
    keel_op *sum = collective(&ranks[i], "all_reduce", NONE);
    if (i == RANKS - 1) {
      assert_status(keel_queue_synchronize(ranks[0].queue, A_MOMENT), KEEL_TIMEOUT);
      assert_floats(counting(ranks[0].device, SHAPE(2)), FLOATS(0, 1)); /* The wait does not keep the device. */
    }
    for (int turn = 0; turn < 3; ++turn) submit(ranks[i].queue, sum, TENSORS(x[i]), TENSORS(x[i]));
    submit(ranks[i].queue, collective(&ranks[i], "all_to_all", NONE), TENSORS(x[i]), TENSORS(x[i]));
    assert_ok(keel_group_barrier(ranks[i].group, ranks[i].queue, NULL));
  }
  for (int i = 0; i < RANKS; ++i) {
    const float sum = 27.0F * (float)i;
    assert_ok(keel_queue_synchronize(ranks[i].queue, PATIENCE));
    assert_floats(x[i], FLOATS(sum, sum, sum));
  }
}

static void start_sums(const struct rank *ranks, keel_dtype dtype, int64_t last_count) {
  keel_tensor *x[RANKS];
  for (int i = 0; i < RANKS; ++i) x[i] = new_tensor(ranks[i].device, dtype, SHAPE(i == RANKS - 1 ? last_count : 4));
  for (int i = 0; i < RANKS; ++i) {
    /* An earlier rank may have failed the group. */
    keel_op_run(collective(&ranks[i], "all_reduce", NONE), TENSORS(x[i]), TENSORS(x[i]), ranks[i].queue, NULL);
  }
}

static void assert_all_fail(const struct rank *ranks, keel_status status, const char *text) {
  for (int i = 0; i < RANKS; ++i) assert_fails(keel_queue_synchronize(ranks[i].queue, PATIENCE), status, text);
}

/* Any of them may hear of another's failure before it finds its own. */
static void assert_one_says(const struct rank *ranks, const char *text) {
  int saying = 0;
  for (int i = 0; i < RANKS; ++i) {
    const keel_status status = keel_queue_synchronize(ranks[i].queue, PATIENCE);
    assert_int_not_equal(status, KEEL_TIMEOUT);
    saying += status != KEEL_OK && strstr(keel_last_error(), text) != NULL;
  }
  assert_true(saying > 0);
}

TEST(ranks_that_disagree_fail_before_hccl_is_called) {
  const int64_t before = cann_double_calls("HcclAllReduce") + cann_double_calls("HcclAlltoAllV");
  const struct rank *ranks = form("012");
  start_sums(ranks, KEEL_F32, 5);
  assert_all_fail(ranks, KEEL_INVALID_ARGUMENT, "count=5");

  ranks = form("012");
  for (int i = 0; i < RANKS; ++i) {
    start(&ranks[i], "all_to_all", counting(ranks[i].device, SHAPE(3)),
          ATTRS(ints_attr("send_counts", INTS(1, 1, 1)), ints_attr("recv_counts", INTS(i == 2 ? 2 : 1, 1, 1))));
  }
  assert_one_says(ranks, "disagree on the counts");

  /* Every part has six elements, but the last rank's are 3 by 2 and the others' 2 by 3. */
  ranks = form("012");
  for (int i = 0; i < RANKS; ++i) {
    const int64_t rows = i == 2 ? 3 : 2, columns = 6 / rows;
    start(&ranks[i], "all_to_all", counting(ranks[i].device, SHAPE(RANKS * rows, columns)),
          ATTRS(int_attr("concat_axis", 1), ints_attr("send_counts", INTS(rows, rows, rows)),
                ints_attr("recv_counts", INTS(columns, columns, columns))));
  }
  assert_one_says(ranks, "send_counts=[3,3,3]");
  assert_int_equal(cann_double_calls("HcclAllReduce") + cann_double_calls("HcclAlltoAllV"), before);
}

TEST(what_hccl_cannot_do_is_named) {
  const struct rank *ranks = form("012");
  start_sums(ranks, KEEL_U8, 4);
  assert_one_says(ranks, "HCCL has no reduction of u8");
  ranks = form("010");
  start_sums(ranks, KEEL_F32, 4);
  assert_one_says(ranks, "an NPU for each rank");
}

TEST(without_hccl_a_group_has_only_its_barrier) {
  omit("Hccl*");
  assert_true(has_fact(nested_facts(driver_facts("ascend"), "missing_features"), "collectives"));
  const struct rank *ranks = form("012");
  keel_op *op = NULL;
  const keel_attr group = {.name = "group", .kind = KEEL_ATTR_HANDLE, .handle = ranks[0].group};
  assert_fails(keel_op_create(ranks[0].device, "all_reduce", &group, 1, &op), KEEL_UNSUPPORTED, "HcclGetRootInfo");
  for (int i = 0; i < RANKS; ++i) assert_ok(keel_group_barrier(ranks[i].group, ranks[i].queue, NULL));
  for (int i = 0; i < RANKS; ++i) assert_ok(keel_queue_synchronize(ranks[i].queue, PATIENCE));
}

/* The others are then in HCCL, which would wait for half an hour. */
TEST(a_rank_that_drops_out_at_the_last_moment_stops_the_others_streams) {
  const struct rank *ranks = form("012");
  const int64_t before = cann_double_calls("aclrtStreamAbort");
  cann_double_fail("HcclAllReduce", HCCL_E_INTERNAL, RANKS - 1, 1);
  start_sums(ranks, KEEL_F32, 4);
  int lost = 0;
  for (int i = 0; i < RANKS; ++i) lost += keel_queue_synchronize(ranks[i].queue, PATIENCE) == KEEL_PEER_LOST;
  assert_int_equal(lost, RANKS - 1);
  assert_int_equal(cann_double_calls("aclrtStreamAbort") - before, RANKS - 1);
  assert_floats(counting(ranks[0].device, SHAPE(2)), FLOATS(0, 1));
}

TEST(a_failure_of_hccls_network_ends_a_collective) {
  set_setting("CANN_DOUBLE_NETWORK_ERROR", "21");
  const struct rank *ranks = form("012");
  hold_streams();
  start_sums(ranks, KEEL_F32, 4);
  assert_one_says(ranks, "HcclGetCommAsyncError reports 21");
}

TEST(a_failure_to_connect_hccl_fails_every_rank) {
  set_setting("HCCL_CONNECT_TIMEOUT", "0"); /* For which the others' connecting would otherwise go on. */
  const char *const steps[] = {"HcclGetRootInfo", "HcclCommInitRootInfo"};
  for (size_t i = 0; i < COUNT(steps); ++i) {
    const struct rank *ranks = form("012");
    cann_double_fail(steps[i], HCCL_E_INTERNAL, 0, 1);
    start_sums(ranks, KEEL_F32, 4);
    assert_one_says(ranks, steps[i]);
    for (int r = 0; r < RANKS; ++r) assert_status(keel_group_barrier(ranks[r].group, NULL, NULL), KEEL_PEER_LOST);
  }
}
