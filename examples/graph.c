/*
 * A language model's step in miniature: project some tokens to keys, and store those in a cache.
 *
 * One compiled graph serves any number of tokens, the cache is its state, and it runs on a queue that can be suspended.
 */
#include <keel/keel.h>
#include <stdio.h>
#include <stdlib.h>

static void check(keel_status status) {
  if (status == KEEL_OK) return;
  fprintf(stderr, "%s: %s\n", keel_status_name(status), keel_last_error());
  exit(EXIT_FAILURE);
}

/* The memory must outlive the commands that use it, since no release callback is given. */
static keel_tensor *wrap(keel_device *device, keel_dtype dtype, size_t rank, const int64_t *shape, void *memory) {
  const keel_tensor_desc desc = {.size = sizeof desc, .dtype = dtype, .rank = rank, .shape = shape, .memory = memory};
  keel_tensor *tensor;
  check(keel_tensor_wrap(device, &desc, NULL, NULL, &tensor));
  return tensor;
}

/* cache[slots] = x * transpose(weight) */
static keel_op *compile_step(keel_device *device) {
  static float sum_and_difference[2][2] = {{1, 1}, {1, -1}};
  keel_tensor *matrix = wrap(device, KEEL_F32, 2, (int64_t[]){2, 2}, sum_and_difference);
  keel_graph *graph;
  keel_value x, slots, cache, weight, keys;
  keel_op *step;

  check(keel_graph_create(&graph));
  check(keel_graph_input(graph, "x", KEEL_F32, "tokens 2", &x));
  check(keel_graph_input(graph, "slots", KEEL_I32, "tokens", &slots));
  check(keel_graph_state(graph, "cache", KEEL_F32, "blocks 4 1 2", &cache)); /* Four slots of one head a block. */
  check(keel_graph_constant(graph, "weight", matrix, &weight));

  check(keel_graph_node(graph, "linear", NULL, 0, (keel_value[]){x, weight}, 2, NULL, &keys, 1));
  check(keel_graph_reshape(graph, keys, "tokens 1 2", &keys));
  /* Naming the state as the target updates it in place, and gives its next version. */
  check(keel_graph_node(graph, "reshape_and_cache", NULL, 0, (keel_value[]){keys, KEEL_VALUE_NONE, slots}, 3,
                        (keel_value[]){cache}, &cache, 1));
  check(keel_graph_compile(graph, device, NULL, 0, &step));

  keel_graph_release(graph);
  keel_tensor_release(matrix);
  return step;
}

/* The command holds its tensors, so they can be released as soon as it is submitted. */
static void submit(keel_device *device, keel_queue *queue, keel_op *step, int64_t tokens, float *x, int32_t *slots,
                   keel_tensor *cache) {
  keel_tensor *inputs[] = {wrap(device, KEEL_F32, 2, (int64_t[]){tokens, 2}, x),
                           wrap(device, KEEL_I32, 1, &tokens, slots)};
  check(keel_op_run(step, inputs, 2, &cache, 1, queue, NULL));
  keel_tensor_release(inputs[0]);
  keel_tensor_release(inputs[1]);
}

static void print_keys(const char *moment, const float *keys) {
  printf("%-10s", moment);
  for (int slot = 0; slot < 4; ++slot) printf(" (%g, %g)", keys[2 * slot], keys[2 * slot + 1]);
  printf("\n");
}

int main(void) {
  float prompt[] = {2, 1, 5, 3, 9, 4}, next_token[] = {7, 6};
  int32_t prompt_slots[] = {0, 1, 2}, next_slot[] = {3};
  float keys[8] = {0};
  keel_device *device;
  keel_queue *queue;

  check(keel_device_open("host", NULL, 0, &device));
  check(keel_queue_create(device, NULL, 0, &queue));
  keel_op *step = compile_step(device);
  keel_tensor *cache = wrap(device, KEEL_F32, 4, (int64_t[]){1, 4, 1, 2}, keys);

  submit(device, queue, step, 3, prompt, prompt_slots, cache);
  check(keel_queue_synchronize(queue, KEEL_FOREVER));
  print_keys("prompt:", keys);

  /* A suspended queue accepts commands and holds them back. One that was running would stop where it is. */
  check(keel_queue_suspend(queue, KEEL_FOREVER));
  submit(device, queue, step, 1, next_token, next_slot, cache);
  print_keys("suspended:", keys);

  check(keel_queue_resume(queue));
  check(keel_queue_synchronize(queue, KEEL_FOREVER));
  print_keys("resumed:", keys);

  keel_tensor_release(cache);
  keel_op_release(step);
  keel_queue_release(queue);
  check(keel_device_close(device, KEEL_FOREVER));
  keel_device_release(device);
  return 0;
}
