/* marks THREADS: the nanoseconds that keel_mark() takes, with a host context of so many threads open. */
#include "small_commands.h"

enum {
  BATCH = 20000, /* Enough to hold its share of page faults. */
  BATCHES = 51,
};

static double median_cost(void) {
  double costs[BATCHES];
  for (int batch = 0; batch < BATCHES; ++batch) {
    const double start = now_ns();
    for (int i = 0; i < BATCH; ++i) keel_mark("token sampled");
    costs[batch] = (now_ns() - start) / BATCH;
  }
  return median(costs, BATCHES);
}

/* A mark that was dropped would be cheap. */
static void check_all_recorded(keel_trace *trace) {
  keel_facts *facts;
  const keel_attr *events;
  check(keel_trace_facts(trace, &facts));
  check(keel_facts_find(facts, "events", &events));
  if (events->integer != (int64_t)BATCH * BATCHES) {
    fputs("marks: the trace does not have every mark\n", stderr);
    exit(EXIT_FAILURE);
  }
  keel_facts_release(facts);
}

static double while_recording(int warm) {
  const keel_attr capacity = {.name = "capacity", .kind = KEEL_ATTR_INT, .integer = 1 << 26};
  keel_trace *trace;
  check(keel_trace_create(&capacity, 1, &trace));
  if (warm) check(keel_trace_warm_up(trace));
  check(keel_trace_start(trace));
  const double cost = median_cost();
  check_all_recorded(trace);
  keel_trace_release(trace);
  return cost;
}

int main(int argc, char **argv) {
  if (argc != 2) {
    fputs("usage: marks THREADS\n", stderr);
    return EXIT_FAILURE;
  }
  const keel_attr threads = {.name = "threads", .kind = KEEL_ATTR_INT, .integer = strtol(argv[1], NULL, 10)};
  keel_device *device;
  check(keel_device_open("host", &threads, 1, &device));
  const double cold = while_recording(0);
  const double warm = while_recording(1);
  printf("{\"cold\": %.2f, \"warm\": %.2f, \"off\": %.2f}\n", cold, warm, median_cost());
  keel_device_release(device);
  return EXIT_SUCCESS;
}
