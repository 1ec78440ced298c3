/* submit THREADS: the nanoseconds that keel_op_run() takes to submit a small addition, to a queue in three states. */
#include "small_commands.h"

enum {
  BATCH = 2000, /* Less than a queue's default depth, so that no submission waits for room. */
  BATCHES = 51,
  LONG_SIDE = 2048,
};

struct bench {
  keel_queue *queue;
  struct command small, large;
};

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

static double median_cost(const struct bench *bench, double (*measure)(const struct bench *)) {
  double costs[BATCHES];
  for (int i = 0; i < BATCHES; ++i) {
    costs[i] = measure(bench);
    check(keel_queue_synchronize(bench->queue, KEEL_FOREVER));
  }
  return median(costs, BATCHES);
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
