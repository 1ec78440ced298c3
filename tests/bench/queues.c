/* queues THREADS: the nanoseconds from submitting a small addition to its end, with 10 busy queues and with 1,000. */
#include "small_commands.h"

enum { COMMANDS = 20000, ROUNDS = 31, FEW = 10, MANY = 1000 };

struct crowd {
  int count;
  keel_queue *queues[MANY];
  double costs[ROUNDS];
};

static void submit_in_turn(const struct crowd *crowd, const struct command *add) {
  for (int i = 0; i < COMMANDS; ++i) submit(add, crowd->queues[i % crowd->count], NULL);
}

/* Every queue has work at once, so that each choice is among all of them. */
static void submit_backlog(const struct crowd *crowd, const struct command *add) {
  keel_queue *gate = crowd->queues[0];
  keel_event *opened;
  check(keel_queue_suspend(gate, KEEL_FOREVER));
  check(keel_queue_record(gate, &opened));
  for (int i = 1; i < crowd->count; ++i) check(keel_queue_wait_event(crowd->queues[i], opened));
  submit_in_turn(crowd, add);
  check(keel_queue_resume(gate));
  keel_event_release(opened);
}

static void measure(const char *name, keel_device *device, struct crowd crowds[2], const struct command *add,
                    void (*pattern)(const struct crowd *, const struct command *)) {
  for (int round = 0; round < ROUNDS; ++round) {
    for (struct crowd *crowd = crowds; crowd < crowds + 2; ++crowd) {
      for (int i = 0; i < crowd->count; ++i) {
        const keel_attr priority = {.name = "priority", .kind = KEEL_ATTR_INT, .integer = i % 5};
        check(keel_queue_create(device, &priority, 1, &crowd->queues[i]));
        check(keel_op_reserve(add->op, add->inputs, 2, &add->output, 1, crowd->queues[i]));
      }
      const double start = now_ns();
      pattern(crowd, add);
      check(keel_device_synchronize(device, KEEL_FOREVER));
      crowd->costs[round] = (now_ns() - start) / COMMANDS;
      for (int i = 0; i < crowd->count; ++i) keel_queue_release(crowd->queues[i]);
    }
  }
  printf("\"%s\": {\"%d\": %.1f, \"%d\": %.1f}", name, FEW, median(crowds[0].costs, ROUNDS), MANY,
         median(crowds[1].costs, ROUNDS));
}

int main(int argc, char **argv) {
  if (argc != 2) {
    fputs("usage: queues THREADS\n", stderr);
    return EXIT_FAILURE;
  }
  static struct crowd crowds[2] = {{.count = FEW}, {.count = MANY}};
  const keel_attr threads = {.name = "threads", .kind = KEEL_ATTR_INT, .integer = strtol(argv[1], NULL, 10)};
  const keel_attr op = {.name = "op", .kind = KEEL_ATTR_TEXT, .text = "add"};
  keel_device *device;
  check(keel_device_open("host", &threads, 1, &device));
  const struct command add = prepare(device, "elementwise", &op, 2);

  fputs("{", stdout);
  measure("as they come", device, crowds, &add, submit_in_turn);
  fputs(", ", stdout);
  measure("from a backlog", device, crowds, &add, submit_backlog);
  puts("}");

  release(&add);
  keel_device_release(device);
  return EXIT_SUCCESS;
}
