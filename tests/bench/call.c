/* call THREADS: the nanoseconds of one keel_op_call(), arithmetic included, on graphs that have next to none. */
#include <pthread.h>

#include "small_commands.h"

enum { WIDTH = 8, BATCH = 5000, BATCHES = 41, MOST_THREADS = 1024 };

struct caller {
  keel_op *op;
  pthread_t thread;
  double ns;
};

static keel_op *new_layers(keel_device *device, int layers) {
  const keel_attr relu = {.name = "kind", .kind = KEEL_ATTR_TEXT, .text = "relu"};
  keel_tensor *weight = ones(device, WIDTH);
  keel_graph *graph;
  keel_value values[2];
  check(keel_graph_create(&graph));
  check(keel_graph_input(graph, "x", KEEL_F32, "rows 8", &values[0]));
  check(keel_graph_constant(graph, "weight", weight, &values[1]));
  for (int layer = 0; layer < layers; ++layer) {
    keel_value product;
    check(keel_graph_node(graph, "linear", NULL, 0, values, 2, NULL, &product, 1));
    check(keel_graph_node(graph, "activation", &relu, 1, &product, 1, NULL, &values[0], 1));
  }
  check(keel_graph_output(graph, "y", values[0]));
  keel_op *op;
  check(keel_graph_compile(graph, device, NULL, 0, &op));
  keel_graph_release(graph);
  keel_tensor_release(weight);
  return op;
}

static void *time_calls(void *argument) {
  struct caller *caller = argument;
  float x[WIDTH] = {1}, y[WIDTH];
  const keel_tensor_desc input = {sizeof input, KEEL_F32, 0, 2, (int64_t[]){1, WIDTH}, NULL, x, 0};
  keel_tensor_desc output = input;
  output.memory = y;
  const keel_tensor_desc *const inputs[] = {&input}, *const outputs[] = {&output};
  double costs[BATCHES];
  for (int batch = 0; batch < BATCHES; ++batch) {
    const double start = now_ns();
    for (int i = 0; i < BATCH; ++i) check(keel_op_call(caller->op, inputs, 1, outputs, 1));
    costs[batch] = (now_ns() - start) / BATCH;
  }
  caller->ns = median(costs, BATCHES);
  return NULL;
}

/* That of the slowest of so many callers of one operator. */
static double cost(int64_t device_threads, int layers, long callers) {
  const keel_attr threads = {.name = "threads", .kind = KEEL_ATTR_INT, .integer = device_threads};
  keel_device *device;
  check(keel_device_open("host", &threads, 1, &device));
  keel_op *op = new_layers(device, layers);
  static struct caller crowd[MOST_THREADS];
  for (long i = 0; i < callers; ++i) {
    crowd[i].op = op;
    if (pthread_create(&crowd[i].thread, NULL, time_calls, &crowd[i]) != 0) exit(EXIT_FAILURE);
  }
  double slowest = 0;
  for (long i = 0; i < callers; ++i) {
    pthread_join(crowd[i].thread, NULL);
    if (crowd[i].ns > slowest) slowest = crowd[i].ns;
  }
  keel_op_release(op);
  keel_device_release(device);
  return slowest;
}

int main(int argc, char **argv) {
  const long threads = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
  if (threads < 1 || threads > MOST_THREADS) {
    fputs("usage: call THREADS\n", stderr);
    return EXIT_FAILURE;
  }
  printf("{\"one layer\": %.1f, ", cost(1, 1, 1));
  printf("\"four layers\": %.1f, ", cost(1, 4, 1));
  printf("\"one layer, a caller on each core\": %.1f, ", cost(1, 1, threads));
  printf("\"one layer, a context of every core\": %.1f}\n", cost(threads, 1, 1));
  return EXIT_SUCCESS;
}
