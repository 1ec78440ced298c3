/* keel_op_call(). This file has its results and its checks. */
#include "calls.h"

int main(void) { return run_cases(NULL); }

const char *save_network(void) {
  keel_device *host = open_host(1);
  keel_graph *graph = new_graph();
  keel_value x = add_input(graph, "x", KEEL_F32, case_text("rows %d", NETWORK_WIDTH));
  for (unsigned layer = 0; layer < 3; ++layer) {
    const keel_value weight = add_constant(graph, noise(host, layer, SHAPE(NETWORK_WIDTH, NETWORK_WIDTH))),
                     gains = add_constant(graph, noise(host, layer + 10, SHAPE(NETWORK_WIDTH)));
    keel_value y = add_node(graph, "linear", NONE, VALUES(x, weight, gains));
    y = add_node(graph, "activation", ATTRS(text_attr("kind", "gelu")), VALUES(y));
    x = add_node(graph, "layer_norm", NONE, VALUES(add_elementwise(graph, "add", x, y), gains));
  }
  assert_ok(keel_graph_output(graph, "y", x));
  const char *path = case_text("%s/network.keel", temporary_folder());
  assert_ok(keel_graph_save(graph, path, NONE));
  return path;
}

keel_op *load_network(const char *path, keel_attr option, keel_device **out_host) {
  keel_graph *graph = NULL;
  keel_op *op = NULL;
  if (keel_device_open("host", ATTRS(int_attr("threads", 1), option), out_host) == KEEL_OK &&
      keel_graph_load(*out_host, path, NONE, &graph) == KEEL_OK) {
    keel_graph_compile(graph, *out_host, NONE, &op);
  }
  keel_graph_release(graph);
  return op;
}

static keel_tensor_desc matrix(float *memory, const int64_t *shape) {
  return (keel_tensor_desc){
      .size = sizeof(keel_tensor_desc), .dtype = KEEL_F32, .rank = 2, .shape = shape, .memory = memory};
}

static keel_status call_one(keel_op *op, keel_tensor_desc x, keel_tensor_desc y) {
  return keel_op_call(op, LIST(const keel_tensor_desc *, &x), LIST(const keel_tensor_desc *, &y));
}

keel_status call_on(keel_op *op, struct rows *rows, int64_t count) {
  const int64_t shape[] = {count, NETWORK_WIDTH};
  return call_one(op, matrix(rows->x, shape), matrix(rows->y, shape));
}

keel_status reserve_for(keel_device *host, keel_op *op, struct rows *rows, int64_t count) {
  const int64_t shape[] = {count, NETWORK_WIDTH};
  const keel_tensor_desc x_desc = matrix(rows->x, shape), y_desc = matrix(rows->y, shape);
  keel_tensor *x = NULL, *y = NULL;
  keel_tensor_wrap(host, &x_desc, NULL, NULL, &x);
  keel_tensor_wrap(host, &y_desc, NULL, NULL, &y);
  const keel_status status = keel_op_reserve(op, &x, 1, &y, 1, NULL);
  keel_tensor_release(x);
  keel_tensor_release(y);
  return status;
}

TEST(a_call_gives_the_bits_of_a_queued_run_with_any_number_of_threads) {
  keel_graph *graph = NULL;
  assert_ok(keel_graph_load(open_host(1), save_network(), NONE, &graph));
  keep_graph(graph);
  for (int threads = 1; threads <= 3; threads += 2) {
    keel_device *host = open_host(threads);
    keel_op *op = compile(graph, host, NONE);
    keel_tensor *x = noise(host, 1, SHAPE(MOST_ROWS, NETWORK_WIDTH)), *y = zeros(host, SHAPE(MOST_ROWS, NETWORK_WIDTH));
    assert_ok(keel_event_wait(submit(new_queue(host, NONE), op, TENSORS(x), TENSORS(y)), PATIENCE));
    struct rows *rows = NEW(struct rows);
    memcpy(rows->x, contents(x), sizeof rows->x);
    assert_ok(call_on(op, rows, MOST_ROWS));
    assert_true(rows->y[0] != 0);
    assert_memory_equal(rows->y, contents(y), sizeof rows->y);
  }
}

TEST(a_call_takes_strides_offsets_and_absent_ports) {
  keel_op *linear = new_op(open_host(1), "linear", NONE);
  float numbers[] = {9, 1, 2, 3, 4}, result[4];
  const keel_tensor_desc dense = matrix(numbers + 1, (int64_t[]){2, 2}), y = matrix(result, dense.shape);
  keel_tensor_desc flipped = matrix(numbers, dense.shape);
  flipped.strides = (int64_t[]){1, 2};
  flipped.offset = sizeof(float);
  assert_ok(keel_op_call(linear, LIST(const keel_tensor_desc *, &dense, &flipped, NULL, &dense),
                         LIST(const keel_tensor_desc *, &y)));
  assert_memory_equal(result, ((float[]){7 + 1, 10 + 2, 15 + 3, 22 + 4}), sizeof result);
}

TEST(a_call_is_checked_as_a_run_is_even_once_it_is_planned) {
  keel_device *host = open_host(1);
  keel_op *softmax = new_op(host, "softmax", NONE);
  float numbers[8] = {0};
  const int64_t shape[] = {2, 2};
  keel_tensor_desc y = matrix(numbers + 4, shape);
  assert_ok(call_one(softmax, matrix(numbers, shape), y));
  assert_refused(call_one(softmax, matrix(numbers + 1, shape), y), "overlaps");
  assert_refused(call_one(softmax, matrix(numbers, (int64_t[]){1, 4}), y), "expected f32[1, 4]");
  assert_refused(call_one(softmax, matrix(NULL, shape), y), "inputs[0]: memory");
  y.flags = KEEL_TENSOR_READ_ONLY;
  assert_refused(call_one(softmax, matrix(numbers, shape), y), "read-only");
  assert_ok(keel_device_close(host, PATIENCE));
  assert_status(call_one(softmax, matrix(numbers, shape), matrix(numbers + 4, shape)), KEEL_CLOSED);
}

static int64_t execution_fact(const char *op, const char *name) {
  keel_facts *facts = NULL;
  assert_ok(keel_statistics(&facts));
  return int_fact(nested_facts(nested_facts(nested_facts(keep_facts(facts), "operators"), op), "execute"), name);
}

TEST(every_call_is_counted_and_a_failure_is_that_calls_alone) {
  keel_op *gather = new_op(open_host(1), "gather", NONE);
  assert_ok(keel_statistics_reset());
  float table[] = {1, 2, 3, 4}, row[2];
  int64_t index = 0;
  const keel_tensor_desc source = matrix(table, (int64_t[]){2, 2}), y = matrix(row, (int64_t[]){1, 2});
  const keel_tensor_desc indices = {sizeof indices, KEEL_I64, 0, 1, (int64_t[]){1}, NULL, &index, 0};
  for (int call = 0; call < 3000; ++call) {
    index = call % 1000 == 500 ? 2 : 1;
    assert_status(
        keel_op_call(gather, LIST(const keel_tensor_desc *, &source, &indices), LIST(const keel_tensor_desc *, &y)),
        index == 2 ? KEEL_OUT_OF_RANGE : KEEL_OK);
  }
  assert_memory_equal(row, table + 2, sizeof row);
  assert_int_equal(execution_fact("gather", "count"), 3000);
  assert_int_equal(execution_fact("gather", "failures"), 3);
}

TEST(realtime_needs_one_thread) {
  assert_refused(
      keel_device_open("host", ATTRS(int_attr("threads", 2), int_attr("realtime", 1)), &(keel_device *){NULL}),
      "'threads' of 1");
}

TEST(reserving_stops_at_its_limit_and_calls_do_not) {
  keel_device *host = open_host(1);
  keel_op *softmax = new_op(host, "softmax", NONE);
  keel_tensor *all = zeros(host, SHAPE(4097));
  for (int64_t size = 1; size <= 4097; ++size) {
    void *scope = open_scope();
    keel_tensor *part = slice(all, 0, 0, size, 1);
    assert_status(keel_op_reserve(softmax, TENSORS(part), TENSORS(part), NULL),
                  size <= 4096 ? KEEL_OK : KEEL_LIMIT_EXCEEDED);
    close_scope(scope);
  }
  run(softmax, TENSORS(all), TENSORS(all));
}
