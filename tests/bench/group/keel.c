/* Started by `keel run -n`. Each call is a direct run of a prepared operator, on one thread. */
#include <keel/keel.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine.h"

#define PATIENCE INT64_C(60000000000)

static keel_device *host;
static keel_group *group;
static int size;
static enum collective collective;
static keel_op *ops[MOST_RANKS]; /* One for each root. */
static keel_tensor *source, *target;

static void check(keel_status status) {
  if (status == KEEL_OK) return;
  fprintf(stderr, "%s\n", keel_last_error());
  exit(EXIT_FAILURE);
}

static keel_attr integer(const char *name, int64_t value) {
  return (keel_attr){.name = name, .kind = KEEL_ATTR_INT, .integer = value};
}

static keel_attr per_rank(const char *name, const int64_t *values) {
  return (keel_attr){.name = name, .kind = KEEL_ATTR_INTS, .ints = values, .count = (size_t)size};
}

static keel_tensor *wrap(keel_dtype dtype, void *memory, int64_t count) {
  const keel_tensor_desc desc = {.size = sizeof desc, .dtype = dtype, .rank = 1, .shape = &count, .memory = memory};
  keel_tensor *tensor = NULL;
  check(keel_tensor_wrap(host, &desc, NULL, NULL, &tensor));
  return tensor;
}

/* The first of `attrs` is left for the group. */
static keel_op *create(const char *name, keel_attr *attrs, size_t count) {
  attrs[0] = (keel_attr){.name = "group", .kind = KEEL_ATTR_HANDLE, .handle = group};
  keel_op *op = NULL;
  check(keel_op_create(host, name, attrs, count, &op));
  return op;
}

static keel_op *create_for(const struct call *call, int root) {
  static const char *const names[] = {"barrier",        "all_reduce",       "all_gather", "broadcast",
                                      "reduce_scatter", "reduce_scatter_v", "all_to_all", "all_to_all"};
  keel_attr attrs[3];
  size_t count = 1;
  if (call->collective == BROADCAST) attrs[count++] = integer("root", root);
  if (call->collective == REDUCE_SCATTER_V) attrs[count++] = per_rank("counts", call->counts);
  if (call->collective == ALL_TO_ALL_V) {
    attrs[count++] = per_rank("send_counts", call->counts);
    attrs[count++] = per_rank("recv_counts", call->counts);
  }
  return create(names[call->collective], attrs, count);
}

void engine_open(int *out_rank, int *out_size) {
  const keel_attr one_thread = integer("threads", 1);
  check(keel_device_open("host", &one_thread, 1, &host));
  check(keel_group_world(host, NULL, 0, PATIENCE, &group));
  check(keel_group_rank(group, out_rank));
  check(keel_group_size(group, &size));
  *out_size = size;
}

float *engine_allocate_symmetric(size_t count) {
  keel_tensor *tensor = NULL;
  keel_tensor_desc desc = {.size = sizeof desc};
  check(keel_heap_allocate(group, KEEL_F32, &(int64_t){(int64_t)count}, 1, NULL, 0, &tensor));
  check(keel_tensor_describe(tensor, &desc));
  return (float *)((char *)desc.memory + desc.offset);
}

static void release_call(void) {
  for (int root = 0; root < size; ++root) keel_op_release(ops[root]);
  keel_tensor_release(source);
  keel_tensor_release(target);
}

void engine_prepare(const struct call *call) {
  release_call();
  collective = call->collective;
  for (int root = 0; root < size; ++root)
    ops[root] = root == 0 || collective == BROADCAST ? create_for(call, root) : NULL;
  source = wrap(KEEL_F32, call->source, call->source_count);
  target = wrap(KEEL_F32, call->target, call->target_count);
}

void engine_run(int root) {
  check(collective == BARRIER
            ? keel_group_barrier(group, NULL, NULL)
            : keel_op_run(ops[root], collective == BROADCAST ? &target : &source, 1, &target, 1, NULL, NULL));
}

double engine_maximum(double own) {
  static double value;
  static keel_tensor *tensor;
  static keel_op *maximum;
  if (!maximum) {
    tensor = wrap(KEEL_F64, &value, 1);
    maximum = create("all_reduce", (keel_attr[2]){[1] = {.name = "op", .kind = KEEL_ATTR_TEXT, .text = "max"}}, 2);
  }
  value = own;
  check(keel_op_run(maximum, &tensor, 1, &tensor, 1, NULL, NULL));
  return value;
}

void engine_close(void) {
  release_call();
  keel_group_release(group);
  keel_device_release(host);
}
