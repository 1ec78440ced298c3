/* Scenarios of operators, graphs and model files. */
#include <fcntl.h>
#include <unistd.h>

#include "scenario.h"

/* Gives the first output. */
static keel_tensor *run_once(keel_device *device, const char *name, const keel_attr *attrs, size_t attr_count,
                             keel_tensor *const *inputs, size_t input_count, const int64_t *shape, size_t rank) {
  MAKE(op, op, keel_op_create(device, name, attrs, attr_count, &op));
  keel_tensor *y = some_tensor(device, 0, shape, rank);
  MUST(keel_op_run(op, inputs, input_count, TENSORS(y), NULL, NULL));
  return y;
}

#define RUNS_AS_EVER(...) expect_same_bits_as_ever(run_once(__VA_ARGS__), __LINE__)

SCENARIO(one_operator_in_every_way) {
  keel_device *host = some_device("host", ATTRS(int_attr("threads", 1), int_attr("callers", 2)));
  const keel_schema *schema = NULL;
  MUST(keel_schema_find("elementwise", &schema));
  MAKE(op, op, keel_op_create(host, "elementwise", ATTRS(text_attr("op", "add"), real_attr("scalar", 5)), &op));
  MUST(keel_op_schema(op, &schema));
  MAKE(device, owner, keel_op_device(op, &owner));
  keel_tensor_type type = {0};
  MUST(keel_op_infer(op, TYPES({KEEL_F32, 1, {3}}), &type, 1));
  EXPECT(type.rank == 1 && type.shape[0] == 3);

  static float memory[] = {1, 2, 3};
  const keel_tensor_desc given = {
      .size = sizeof given, .dtype = KEEL_F32, .rank = 1, .shape = type.shape, .memory = memory};
  MAKE(tensor, x, keel_tensor_wrap(host, &given, settle_release, NULL, &x));
  ++callbacks_due;
  keel_tensor *y = some_tensor(host, 0, SHAPE(3));
  MAKE(queue, queue, keel_queue_create(host, NONE, &queue));
  MUST(keel_op_reserve(op, TENSORS(x), TENSORS(y), queue));
  MUST(keel_op_reserve(op, TENSORS(x), TENSORS(y), NULL));
  keel_tensor_desc result = {.size = sizeof result};
  MUST(keel_tensor_describe(y, &result));
  MUST(keel_op_call(op, LIST(const keel_tensor_desc *const, &given), LIST(const keel_tensor_desc *const, &result)));
  expect_progression(y, 6, 1);
  MAKE(facts, facts, keel_op_facts(op, &facts));
  expect_progression(run_once(host, "concat", NONE, TENSORS(some_tensor(host, 4, SHAPE(2)), y), SHAPE(5)), 4, 1);
}

SCENARIO(products_on_several_threads) {
  keel_device *host = some_device("host", ATTRS(int_attr("threads", 3)));
  keel_tensor *x = some_tensor(host, 0, SHAPE(128, 256)), *weight = some_tensor(host, 1, SHAPE(256, 256));
  RUNS_AS_EVER(host, "linear", ATTRS(constant_attr("weight", weight)), TENSORS(x), SHAPE(128, 256));
  RUNS_AS_EVER(host, "matmul", NONE, TENSORS(x, weight), SHAPE(128, 256));
}

SCENARIO(other_families_of_kernels) {
  keel_device *host = some_device("host", ATTRS(int_attr("threads", 2)));
  keel_tensor *x = some_tensor(host, 0, SHAPE(1, 8, 2, 32));
  RUNS_AS_EVER(host, "self_attention", NONE, TENSORS(x, x, x), SHAPE(1, 8, 2, 32));
  RUNS_AS_EVER(host, "softmax", NONE, TENSORS(x), SHAPE(1, 8, 2, 32));
  RUNS_AS_EVER(host, "cumsum", NONE, TENSORS(x), SHAPE(1, 8, 2, 32));
}

#define VALUE(name, call) \
  keel_value name = 0;    \
  MUST(call);             \
  EXPECT_AS_EVER(&(name), sizeof(name))

/* y = linear(rms_norm(x)), and total += y. */
static keel_graph *build_layer(keel_device *host) {
  MAKE(graph, graph, keel_graph_create(&graph));
  keel_tensor *weights = some_tensor(host, 0, SHAPE(4, 4)), *gains = some_tensor(host, 1, SHAPE(4));
  VALUE(x, keel_graph_input(graph, "x", KEEL_F32, "rows 4", &x));
  VALUE(total, keel_graph_state(graph, "total", KEEL_F32, "rows 4", &total));
  VALUE(weight, keel_graph_constant(graph, "weight", weights, &weight));
  VALUE(gain, keel_graph_constant(graph, "gain", gains, &gain));
  VALUE(normal, keel_graph_node(graph, "rms_norm", NONE, VALUES(x, gain), NULL, &normal, 1));
  VALUE(y, keel_graph_node(graph, "linear", NONE, VALUES(normal, weight), NULL, &y, 1));
  VALUE(sum, keel_graph_node(graph, "elementwise", ATTRS(text_attr("op", "add")), VALUES(total, y), &total, &sum, 1));
  MUST(keel_graph_output(graph, "y", y));
  return graph;
}

static keel_graph *build_model(keel_device *host) {
  keel_graph *layer = build_layer(host);
  MAKE(graph, graph, keel_graph_create(&graph));
  VALUE(x, keel_graph_input(graph, "x", KEEL_F32, "tokens 4", &x));
  VALUE(total, keel_graph_state(graph, "total", KEEL_F32, "tokens 4", &total));
  keel_value results[2];
  const keel_value targets[] = {KEEL_VALUE_NEW, total};
  MUST(keel_graph_call(graph, layer, ATTRS(text_attr("prefix", "layer.")), VALUES(x), targets, results, 2));
  VALUE(split, keel_graph_reshape(graph, results[0], "tokens 2 2", &split));
  VALUE(turned, keel_graph_permute(graph, split, INTS(0, 2, 1), &turned));
  VALUE(merged, keel_graph_reshape(graph, turned, "tokens 4", &merged));
  VALUE(half, keel_graph_slice(graph, merged, 1, 0, 2, 1, &half));
  MUST(keel_graph_output(graph, "y", half));
  MUST(keel_graph_set_metadata(graph,
                               ATTRS(text_attr("origin", "a text that is too long to be inline"), int_attr("n", 1))));
  keel_tensor_type type;
  MUST(keel_graph_value_type(graph, half, &type));
  return graph;
}

static void run_model(keel_graph *graph, keel_device *device) {
  MAKE(op, op, keel_graph_compile(graph, device, NONE, &op));
  keel_tensor *x = some_tensor(device, 1, SHAPE(3, 4)), *y = some_tensor(device, 0, SHAPE(3, 2));
  keel_tensor *total = some_tensor(device, 0, SHAPE(3, 4));
  MUST(keel_op_reserve(op, TENSORS(x), TENSORS(y, total), NULL));
  TRY(keel_op_run(op, TENSORS(x), TENSORS(y, total), NULL, NULL));
  expect_same_bits_as_ever(y, __LINE__);
  expect_same_bits_as_ever(total, __LINE__);
}

SCENARIO(a_graph_on_a_device) { run_model(build_model(some_device("host", NONE)), some_device("failing", NONE)); }

static size_t read_whole(const char *path, char *contents, size_t capacity) {
  spare_this_thread(1);
  const int file = open(path, O_RDONLY);
  spare_this_thread(-1);
  const ssize_t bytes = read(file, contents, capacity);
  close(file);
  EXPECT(bytes > 0 && (size_t)bytes < capacity);
  return bytes;
}

SCENARIO(a_graph_through_a_file) {
  keel_device *host = some_device("host", ATTRS(int_attr("threads", 1)));
  keel_graph *graph = build_model(host);
  const keel_schema *schema = NULL;
  MUST(keel_graph_schema(graph, &schema));
  EXPECT(schema->input_count == 1 && schema->output_count == 2);
  keel_tensor_type type;
  MUST(keel_graph_port_type(graph, "y", ATTRS(int_attr("tokens", 5)), &type));
  MAKE(facts, metadata, keel_graph_metadata(graph, &metadata));
  MAKE(facts, facts, keel_graph_facts(graph, &facts));

  char path[4096];
  static char contents[1 << 14];
  snprintf(path, sizeof path, "%s/model.keel", trial_folder);
  MUST(keel_graph_save(graph, path, NONE));
  const size_t bytes = read_whole(path, contents, sizeof contents);
  EXPECT_AS_EVER(contents, bytes); /* So no refused call left a trace in the graph. */
  MAKE(tensor, mapped, keel_tensor_map(host, path, 8, KEEL_U8, SHAPE(16), &mapped));
  MAKE(graph, loaded, keel_graph_load(host, path, NONE, &loaded));
  run_model(loaded, host);
  MAKE(graph, borrowed, keel_graph_load_memory(host, contents, bytes, settle_release, NULL, NONE, &borrowed));
  ++callbacks_due;
  MAKE(tensor, gain, keel_graph_find_constant(borrowed, "layer.gain", &gain));
  expect_progression(gain, 1, 1);
}

static keel_status plan_doubling(const keel_kernel_args *args, keel_tiling *tiling) {
  tiling->tiles[0] = args->inputs[0].layout.type.shape[0];
  tiling->scratch_bytes = tiling->tile_scratch_bytes = 64;
  return KEEL_OK;
}

static keel_status run_doubling(const keel_kernel_args *args, int64_t phase, int64_t tile) {
  (void)phase;
  ((float *)args->outputs[0].data)[tile] = 2 * ((const float *)args->inputs[0].data)[tile];
  return KEEL_OK;
}

SCENARIO(operators_of_the_user_and_of_a_plugin) {
  const keel_port x = {.name = "x", .shape = "n", .dtypes = KEEL_DTYPE_BIT(KEEL_F32)};
  const keel_port y = {.name = "y", .shape = "n", .dtypes = KEEL_DTYPE_BIT(KEEL_F32)};
  const keel_schema schema = {
      .size = sizeof schema, .name = "test.twice", .inputs = &x, .input_count = 1, .outputs = &y, .output_count = 1};
  const keel_custom_op definition = {.size = sizeof definition,
                                     .schema = &schema,
                                     .plan = plan_doubling,
                                     .run_tile = run_doubling,
                                     .release = settle_release};
  MAKE(registration, registration, keel_registration_create(&definition, &registration));
  ++callbacks_due;
  keel_device *host = some_device("host", ATTRS(int_attr("threads", 2)));
  MAKE(tensor, strided, keel_tensor_slice(some_tensor(host, 0, SHAPE(16)), 0, 0, 16, 2, &strided));
  expect_progression(run_once(host, "test.twice", NONE, TENSORS(strided), SHAPE(8)), 0, 4);

  const keel_schema *const *schemas = NULL;
  size_t count = 0;
  MUST(keel_schema_list(&schemas, &count));
  EXPECT_AS_EVER(&count, sizeof count);
  MAKE(op, pool, keel_op_create(host, "demo.pool", NONE, &pool));
}
