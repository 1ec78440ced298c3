/* What the ranks of these tests share. A failed check ends the rank, and so its launcher's whole job. */
#ifndef TESTS_MPI_RANK_H
#define TESTS_MPI_RANK_H

#include <keel/keel.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SECOND INT64_C(1000000000)
#define PATIENCE (30 * SECOND)

#define REQUIRE(condition) require(condition, #condition, __FILE__, __LINE__)
#define OK(call) REQUIRE((call) == KEEL_OK)
#define FAILS(call, status, words) REQUIRE((call) == (status) && strstr(keel_last_error(), words))

static inline void require(bool holds, const char *text, const char *file, int line) {
  if (holds) return;
  fprintf(stderr, "%s:%d: not so: %s\nKeel's last error: %s\n", file, line, text, keel_last_error());
  _exit(EXIT_FAILURE);
}

static inline keel_attr integer(const char *name, int64_t value) {
  return (keel_attr){.name = name, .kind = KEEL_ATTR_INT, .integer = value};
}

static inline const keel_attr *entry(keel_facts *facts, const char *name) {
  const keel_attr *found = NULL;
  OK(keel_facts_find(facts, name, &found));
  return found;
}

static inline int64_t fact(keel_group *group, const char *name) {
  keel_facts *facts = NULL;
  OK(keel_group_facts(group, &facts));
  const int64_t value = entry(facts, name)->integer;
  keel_facts_release(facts);
  return value;
}

static inline keel_tensor *wrap(keel_device *host, keel_dtype dtype, void *memory, int64_t count) {
  const keel_tensor_desc desc = {.size = sizeof desc, .dtype = dtype, .rank = 1, .shape = &count, .memory = memory};
  keel_tensor *tensor = NULL;
  OK(keel_tensor_wrap(host, &desc, NULL, NULL, &tensor));
  return tensor;
}

/* Runs a collective with at most two attributes to its end, and releases `x` and `y`. */
static inline keel_status run(keel_group *group, const char *name, const keel_attr *attrs, size_t attr_count,
                              keel_tensor *x, keel_tensor *y, keel_queue *queue) {
  keel_attr all[3] = {{.name = "group", .kind = KEEL_ATTR_HANDLE, .handle = group}};
  for (size_t i = 0; i < attr_count; ++i) all[i + 1] = attrs[i];
  keel_device *device = NULL;
  keel_op *op = NULL;
  OK(keel_tensor_device(x, &device));
  keel_status status = keel_op_create(device, name, all, attr_count + 1, &op);
  if (status == KEEL_OK) status = keel_op_run(op, &x, 1, &y, 1, queue, NULL);
  if (status == KEEL_OK && queue) status = keel_queue_synchronize(queue, PATIENCE);
  keel_op_release(op);
  keel_tensor_release(x);
  keel_tensor_release(y);
  keel_device_release(device);
  return status;
}

static inline keel_status sum(keel_device *host, keel_group *group, int64_t *values, int64_t count, keel_queue *queue) {
  return run(group, "all_reduce", NULL, 0, wrap(host, KEEL_I64, values, count), wrap(host, KEEL_I64, values, count),
             queue);
}

/* For the groups that are made from now on. */
static inline void pretend_machine(int number) {
  char name[16];
  snprintf(name, sizeof name, "%d", number);
  setenv("KEEL_MACHINE", name, 1);
}

#endif
