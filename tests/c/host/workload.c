#include "workload.h"

enum {
  TOKENS = 67,
  VOCABULARY = 301,
  WIDTH = 120,
  HIDDEN = 333,
  HEAD_WIDTH = 20,
  KV_HEADS = 2,
  BLOCKS = 5,
  BLOCK = 16
};

static keel_value weight(keel_graph *graph, keel_device *host, keel_dtype dtype, const int64_t *shape, size_t rank) {
  return add_constant(graph, converted(noise(host, (unsigned)shape[0], shape, rank), dtype));
}

static keel_value project(keel_graph *graph, keel_value x, keel_value weights, const char *shape) {
  keel_value y = add_node(graph, "linear", NONE, VALUES(x, weights));
  assert_ok(keel_graph_reshape(graph, y, shape, &y));
  return y;
}

static keel_value add_attention(keel_graph *graph, keel_device *host, keel_value x) {
  const keel_value positions = add_input(graph, "positions", KEEL_I64, "tokens");
  const keel_value table = add_input(graph, "block_table", KEEL_I64, "1 blocks"),
                   length = add_input(graph, "length", KEEL_I64, "1");
  const keel_value caches[] = {add_state(graph, "k", KEEL_F16, "blocks 16 2 20"),
                               add_state(graph, "v", KEEL_F16, "blocks 16 2 20")};
  const keel_value q = project(graph, x, weight(graph, host, KEEL_BF16, SHAPE(WIDTH, WIDTH)), "tokens 6 20");
  const keel_value k =
      project(graph, x, weight(graph, host, KEEL_F16, SHAPE(KV_HEADS * HEAD_WIDTH, WIDTH)), "tokens 2 20");
  const keel_value v =
      project(graph, x, weight(graph, host, KEEL_F32, SHAPE(KV_HEADS * HEAD_WIDTH, WIDTH)), "tokens 2 20");

  keel_value angles[2], rotated[2], stored[2];
  assert_ok(
      keel_graph_node(graph, "dynamic_ntk", ATTRS(int_attr("dim", HEAD_WIDTH)), VALUES(positions), NULL, angles, 2));
  assert_ok(keel_graph_node(graph, "rope", NONE, VALUES(q, angles[0], angles[1], k), NULL, rotated, 2));
  assert_ok(keel_graph_node(graph, "reshape_and_cache", NONE, VALUES(rotated[1], v, positions), caches, stored, 2));
  keel_value y =
      add_node(graph, "paged_attention", NONE, VALUES(rotated[0], stored[0], stored[1], table, length, length));
  assert_ok(keel_graph_reshape(graph, y, "tokens -1", &y));
  return y;
}

static keel_graph *new_layer(keel_device *host) {
  keel_graph *graph = new_graph();
  const keel_value table = weight(graph, host, KEEL_BF16, SHAPE(VOCABULARY, WIDTH)),
                   gains = weight(graph, host, KEEL_F32, SHAPE(WIDTH));
  keel_value x = add_node(graph, "gather", NONE, VALUES(table, add_input(graph, "ids", KEEL_I64, "tokens")));
  x = add_node(graph, "elementwise", ATTRS(text_attr("op", "cast"), text_attr("dtype", "f32")), VALUES(x));
  x = add_elementwise(graph, "add", x, add_attention(graph, host, add_node(graph, "rms_norm", NONE, VALUES(x, gains))));

  const keel_value normed = add_node(graph, "layer_norm", NONE, VALUES(x, gains));
  const keel_value gate =
      add_node(graph, "linear", NONE, VALUES(normed, weight(graph, host, KEEL_F16, SHAPE(HIDDEN, WIDTH))));
  const keel_value up =
      add_node(graph, "linear", NONE, VALUES(normed, weight(graph, host, KEEL_BF16, SHAPE(HIDDEN, WIDTH))));
  const keel_value hidden = add_node(graph, "activation", ATTRS(text_attr("kind", "silu")), VALUES(gate, up));
  x = add_node(graph, "linear", NONE,
               VALUES(hidden, weight(graph, host, KEEL_F16, SHAPE(WIDTH, HIDDEN)), KEEL_VALUE_NONE, x));

  /* The logits lie far apart, so many probabilities are subnormal. */
  const keel_value logits = add_node(graph, "linear", NONE, VALUES(x, table));
  assert_ok(keel_graph_output(graph, "probabilities", add_node(graph, "softmax", NONE, VALUES(logits))));
  const keel_attr sampling[] = {text_attr("input", "logits"), real_attr("temperature", 500), real_attr("top_p", 0.9)};
  assert_ok(keel_graph_output(graph, "next",
                              add_node(graph, "topk_topp_sampling", sampling, COUNT(sampling), VALUES(logits))));
  return graph;
}

struct workload new_workload(keel_device *host) {
  int64_t ids[TOKENS], positions[TOKENS];
  for (int i = 0; i < TOKENS; ++i) {
    ids[i] = i * 41 % VOCABULARY;
    positions[i] = i;
  }
  keel_tensor *table = tensor_from(host, KEEL_I64, SHAPE(1, BLOCKS), (int64_t[BLOCKS]){0, 1, 2, 3, 4});
  const struct workload workload = {
      .op = compile(new_layer(host), host, NONE),
      .inputs = {i64_vector(host, ids, TOKENS), i64_vector(host, positions, TOKENS), table,
                 i64_vector(host, INTS(TOKENS))},
  };
  return copy_of_workload(host, &workload);
}

struct workload copy_of_workload(keel_device *host, const struct workload *original) {
  struct workload copy = *original;
  copy.outputs[0] = zeros(host, SHAPE(TOKENS, VOCABULARY));
  copy.outputs[1] = new_tensor(host, KEEL_I32, SHAPE(TOKENS));
  copy.outputs[2] = converted(zeros(host, SHAPE(BLOCKS, BLOCK, KV_HEADS, HEAD_WIDTH)), KEEL_F16);
  copy.outputs[3] = converted(copy.outputs[2], KEEL_F16);
  return copy;
}

keel_status start_workload(const struct workload *workload, keel_queue *queue) {
  return keel_op_run(workload->op, workload->inputs, WORKLOAD_INPUTS, workload->outputs, WORKLOAD_OUTPUTS, queue, NULL);
}

void assert_same_results(const struct workload *left, const struct workload *right) {
  /* Equal bits would mean little if the results were NaN, or had not been written. */
  const float *probabilities = contents(left->outputs[0]);
  double total = 0;
  for (int i = 0; i < TOKENS * VOCABULARY; ++i) total += probabilities[i];
  assert_true(fabs(total - TOKENS) < 1e-3);
  for (int i = 0; i < WORKLOAD_OUTPUTS; ++i) assert_same_bits(left->outputs[i], right->outputs[i]);
}
