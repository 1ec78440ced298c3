/*
 * An operator of your own: average pooling over windows of the last axis, used in a graph beside a built-in one.
 *
 * Compiled with -shared -fPIC -DPLUGIN as keel-operators-demo.so, the same definition is a plugin.
 */
#include <keel/keel.h>
#include <stdio.h>
#include <stdlib.h>

enum { TILE_INPUTS = 32768 };

static const keel_port inputs[] = {{.name = "x", .shape = "rows width", .dtypes = KEEL_DTYPE_BIT(KEEL_F32)}};
static const keel_port outputs[] = {{.name = "y", .shape = "rows ?", .dtypes = KEEL_DTYPE_BIT(KEEL_F32)}};
static const keel_attr_spec attrs[] = {{.value = KEEL_INT_ATTR("window", 2), .minimum = 1, .maximum = TILE_INPUTS}};
static const keel_schema schema = {.size = sizeof schema,
                                   .name = "demo.pool",
                                   .doc = "Averages each window of a row.",
                                   .inputs = inputs,
                                   .input_count = 1,
                                   .outputs = outputs,
                                   .output_count = 1,
                                   .attrs = attrs,
                                   .attr_count = 1};

/* The patterns have settled all but the result's width. A graph that is being built may not know that yet. */
static keel_status shape_rule(const keel_shape_args *args) {
  const int64_t width = args->inputs[0].shape[1], window = args->attrs[0].integer;
  if (width < 0) return KEEL_OK;
  if (width % window != 0) return args->report(KEEL_INVALID_ARGUMENT, "'x': expected a whole number of windows");
  args->outputs[0].shape[1] = width / window;
  return KEEL_OK;
}

static int64_t result_count(const keel_kernel_args *args) {
  return args->outputs[0].layout.type.shape[0] * args->outputs[0].layout.type.shape[1];
}

static keel_status plan(const keel_kernel_args *args, keel_tiling *out_tiling) {
  const int64_t per_tile = TILE_INPUTS / args->attrs[0].integer;
  out_tiling->tiles[0] = (result_count(args) + per_tile - 1) / per_tile;
  return KEEL_OK;
}

/* Keel hands over dense tensors, whatever strides the caller's have. */
static keel_status run_tile(const keel_kernel_args *args, int64_t phase, int64_t tile) {
  const int64_t window = args->attrs[0].integer, per_tile = TILE_INPUTS / window, count = result_count(args);
  const float *x = args->inputs[0].data;
  float *y = args->outputs[0].data;
  (void)phase;
  for (int64_t i = tile * per_tile; i < (tile + 1) * per_tile && i < count; ++i) {
    float sum = 0;
    for (int64_t j = 0; j < window; ++j) sum += x[i * window + j];
    y[i] = sum / (float)window;
  }
  return KEEL_OK;
}

static const keel_custom_op pool = {
    .size = sizeof pool, .schema = &schema, .shape_rule = shape_rule, .plan = plan, .run_tile = run_tile};

#ifdef PLUGIN

const keel_custom_op *const *keel_operators_entry(uint32_t version) {
  static const keel_custom_op *const operators[] = {&pool, NULL};
  (void)version;
  return operators;
}

#else

static void check(keel_status status) {
  if (status == KEEL_OK) return;
  fprintf(stderr, "%s: %s\n", keel_status_name(status), keel_last_error());
  exit(EXIT_FAILURE);
}

int main(void) {
  const keel_attr three = KEEL_INT_ATTR("window", 3);
  const keel_attr relu = KEEL_TEXT_ATTR("kind", "relu");
  const float numbers[] = {1, 2, 6, -4, -5, 0, 7, 8, 12};
  float result[3];
  keel_registration *registration;
  keel_device *host;
  keel_graph *graph;
  keel_op *op;
  keel_tensor *x, *y;
  keel_value value;

  check(keel_registration_create(&pool, &registration));
  check(keel_graph_create(&graph));
  check(keel_graph_input(graph, "x", KEEL_F32, "rows width", &value));
  check(keel_graph_node(graph, "demo.pool", &three, 1, &value, 1, NULL, &value, 1));
  check(keel_graph_node(graph, "activation", &relu, 1, &value, 1, NULL, &value, 1));
  check(keel_graph_output(graph, "y", value));

  check(keel_device_open("host", NULL, 0, &host));
  check(keel_graph_compile(graph, host, NULL, 0, &op));
  check(keel_tensor_create(host, KEEL_F32, (int64_t[]){1, 9}, 2, NULL, 0, &x));
  check(keel_tensor_create(host, KEEL_F32, (int64_t[]){1, 3}, 2, NULL, 0, &y));
  check(keel_tensor_write(x, numbers, sizeof numbers));
  check(keel_op_run(op, &x, 1, &y, 1, NULL, NULL));
  check(keel_tensor_read(y, result, sizeof result));
  printf("relu(pool(x)) = %g %g %g\n", result[0], result[1], result[2]);

  keel_tensor_release(x);
  keel_tensor_release(y);
  keel_op_release(op);
  keel_graph_release(graph);
  keel_device_release(host);
  keel_registration_release(registration);
  return 0;
}

#endif
