/* submit THREADS: the nanoseconds that keel_op_run() takes to submit a small addition, to a queue in three states. */
#include <keel/keel.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
  BATCH = 2000, /* Less than a queue's default depth, so that no submission waits for room. */
  BATCHES = 51,
  LONG_SIDE = 2048,
};

struct command {
  keel_op *op;
  keel_tensor *inputs[2];
  keel_tensor *output;
};

struct bench {
  keel_queue *queue;
  struct command small, large;
};

static void check(keel_status status) {
  if (status == KEEL_OK) return;
  fprintf(stderr, "submit: %s: %s\n", keel_status_name(status), keel_last_error());
  exit(EXIT_FAILURE);
}

static keel_tensor *ones(keel_device *device, int64_t side) {
  keel_tensor *tensor;
  check(keel_tensor_create(device, KEEL_F32, (int64_t[]){side, side}, 2, NULL, 0, &tensor));
  check(keel_tensor_fill(tensor, 1, NULL, NULL));
  return tensor;
}

static struct command prepare(keel_device *device, const char *name, const keel_attr *attr, int64_t side) {
  struct command command = {.inputs = {ones(device, side), ones(device, side)}, .output = ones(device, side)};
  check(keel_op_create(device, name, attr, attr ? 1 : 0, &command.op));
  return command;
}

static void submit(const struct command *command, keel_queue *queue, keel_event **event) {
  check(keel_op_run(command->op, command->inputs, 2, &command->output, 1, queue, event));
}

static double now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static double time_batch(const struct bench *bench) {
  const double start = now_ns();
  for (int i = 0; i < BATCH; ++i) submit(&bench->small, bench->queue, NULL);
  return (now_ns() - start) / BATCH;
}

static double while_suspended(const struct bench *bench) {
  check(keel_queue_suspend(bench->queue, KEEL_FOREVER));
  const double cost = time_batch(bench);
  check(keel_queue_resume(bench->queue));
  return cost;
}

/* The workers have a matrix product that takes far longer than the batch, and is cancelled after it. */
static double while_busy(const struct bench *bench) {
  keel_event *product;
  submit(&bench->large, bench->queue, &product);
  const double cost = time_batch(bench);
  check(keel_event_cancel(product));
  keel_event_release(product);
  return cost;
}

static int ascending(const void *a, const void *b) {
  const double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

static double median_cost(const struct bench *bench, double (*measure)(const struct bench *)) {
  double costs[BATCHES];
  for (int i = 0; i < BATCHES; ++i) {
    costs[i] = measure(bench);
    check(keel_queue_synchronize(bench->queue, KEEL_FOREVER));
  }
  qsort(costs, BATCHES, sizeof costs[0], ascending);
  return costs[BATCHES / 2];
}

static void release(const struct command *command) {
  keel_op_release(command->op);
  keel_tensor_release(command->inputs[0]);
  keel_tensor_release(command->inputs[1]);
  keel_tensor_release(command->output);
}

int main(int argc, char **argv) {
  if (argc != 2) {
    fputs("usage: submit THREADS\n", stderr);
    return EXIT_FAILURE;
  }
  const keel_attr threads = {.name = "threads", .kind = KEEL_ATTR_INT, .integer = strtol(argv[1], NULL, 10)};
  const keel_attr add = {.name = "op", .kind = KEEL_ATTR_TEXT, .text = "add"};
  keel_device *device;
  check(keel_device_open("host", &threads, 1, &device));
  struct bench bench = {.small = prepare(device, "elementwise", &add, 2),
                        .large = prepare(device, "linear", NULL, LONG_SIDE)};
  check(keel_queue_create(device, NULL, 0, &bench.queue));

  const double suspended = median_cost(&bench, while_suspended);
  const double busy = median_cost(&bench, while_busy);
  const double draining = median_cost(&bench, time_batch);
  printf("{\"suspended\": %.1f, \"busy\": %.1f, \"draining\": %.1f}\n", suspended, busy, draining);

  release(&bench.small);
  release(&bench.large);
  keel_queue_release(bench.queue);
  keel_device_release(device);
  return EXIT_SUCCESS;
}
