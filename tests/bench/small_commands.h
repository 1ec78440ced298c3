/* What the programs that time small commands share. */
#ifndef BENCH_SMALL_COMMANDS_H
#define BENCH_SMALL_COMMANDS_H

#include <keel/keel.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

struct command {
  keel_op *op;
  keel_tensor *inputs[2];
  keel_tensor *output;
};

static inline void check(keel_status status) {
  if (status == KEEL_OK) return;
  fprintf(stderr, "%s: %s\n", keel_status_name(status), keel_last_error());
  exit(EXIT_FAILURE);
}

static inline keel_tensor *ones(keel_device *device, int64_t side) {
  keel_tensor *tensor;
  check(keel_tensor_create(device, KEEL_F32, (int64_t[]){side, side}, 2, NULL, 0, &tensor));
  check(keel_tensor_fill(tensor, 1, NULL, NULL));
  return tensor;
}

static inline struct command prepare(keel_device *device, const char *name, const keel_attr *attr, int64_t side) {
  struct command command = {.inputs = {ones(device, side), ones(device, side)}, .output = ones(device, side)};
  check(keel_op_create(device, name, attr, attr ? 1 : 0, &command.op));
  return command;
}

static inline void submit(const struct command *command, keel_queue *queue, keel_event **event) {
  check(keel_op_run(command->op, command->inputs, 2, &command->output, 1, queue, event));
}

static inline double now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static inline int ascending(const void *a, const void *b) {
  const double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

static inline double median(double *values, size_t count) {
  qsort(values, count, sizeof *values, ascending);
  return values[count / 2];
}

static inline void release(const struct command *command) {
  keel_op_release(command->op);
  keel_tensor_release(command->inputs[0]);
  keel_tensor_release(command->inputs[1]);
  keel_tensor_release(command->output);
}

#endif
