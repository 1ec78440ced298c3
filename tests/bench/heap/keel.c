/* Started by `keel run -n 2`. Calls have no queue, and the device has one thread. */
#include "../small_commands.h"
#include "engine.h"

static keel_device *device;
static keel_group *group;
static keel_tensor *shared, *own, *signals;
static int32_t rank;

static int64_t *words_of(keel_tensor *tensor) {
  keel_tensor_desc desc = {.size = sizeof desc};
  check(keel_tensor_describe(tensor, &desc));
  return (int64_t *)((char *)desc.memory + desc.offset);
}

int engine_open(struct memory *out_memory) {
  check(keel_device_open("host", &(keel_attr){.name = "threads", .kind = KEEL_ATTR_INT, .integer = 1}, 1, &device));
  check(keel_group_world(device, NULL, 0, KEEL_FOREVER, &group));
  check(keel_group_rank(group, &rank));
  check(keel_heap_allocate(group, KEEL_I64, &(int64_t){MOST_WORDS}, 1, NULL, 0, &shared));
  check(keel_heap_allocate(group, KEEL_I64, &(int64_t){1}, 1, NULL, 0, &signals));
  check(keel_tensor_create(device, KEEL_I64, &(int64_t){MOST_WORDS}, 1, NULL, 0, &own));
  *out_memory = (struct memory){words_of(shared), words_of(own)};
  return rank;
}

void engine_barrier(void) { check(keel_group_barrier(group, NULL, NULL)); }

void engine_close(void) {
  keel_tensor_release(shared);
  keel_tensor_release(own);
  keel_tensor_release(signals);
  keel_group_release(group);
  keel_device_release(device);
}

static keel_tensor *first(keel_tensor *tensor, int64_t words, int64_t stride) {
  keel_tensor *view;
  check(keel_tensor_view(tensor, &words, &stride, 1, 0, &view));
  return view;
}

static void copy(__typeof__(keel_heap_put) *call, keel_tensor *target, keel_tensor *source, int64_t times) {
  while (times-- > 0) check(call(group, 0, target, source, NULL, NULL));
  keel_tensor_release(target);
  keel_tensor_release(source);
}

void puts_of(int64_t words, int64_t times) {
  copy(keel_heap_put, first(shared, words, 1), first(own, words, 1), times);
}

void strided_puts_of(int64_t words, int64_t times) {
  copy(keel_heap_put, first(shared, words, STRIDE), first(own, words, 1), times);
}

void gets_of(int64_t words, int64_t times) {
  copy(keel_heap_get, first(own, words, 1), first(shared, words, 1), times);
}

void fetch_adds(int64_t words, int64_t times) {
  int64_t previous = 0;
  while (times-- > 0) check(keel_heap_atomic(group, 0, shared, words - 1, KEEL_ATOMIC_ADD, 1, 0, &previous));
}

void round_trips_of(int64_t words, int64_t times) {
  static int64_t trip;
  keel_tensor *target = first(shared, words, 1), *source = first(own, words, 1);
  while (times-- > 0) {
    ++trip;
    if (rank == 0) check(keel_heap_put_signal(group, 1, target, source, signals, 0, KEEL_ATOMIC_SET, trip, NULL, NULL));
    check(keel_heap_wait_until(group, signals, 0, KEEL_COMPARE_EQ, trip, KEEL_FOREVER, NULL, NULL, NULL));
    if (rank == 1) check(keel_heap_put_signal(group, 0, target, source, signals, 0, KEEL_ATOMIC_SET, trip, NULL, NULL));
  }
  keel_tensor_release(target);
  keel_tensor_release(source);
}
