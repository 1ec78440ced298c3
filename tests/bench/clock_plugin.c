/* The operator bench.clock, whose one tile notes when it ran. */
#include <keel/keel.h>
#include <time.h>

static keel_status plan(const keel_kernel_args *args, keel_tiling *tiling) {
  (void)args;
  tiling->tiles[0] = 1;
  return KEEL_OK;
}

static keel_status note_time(const keel_kernel_args *args, int64_t phase, int64_t tile) {
  (void)phase, (void)tile;
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  *(int64_t *)args->outputs[0].data = now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
  return KEEL_OK;
}

const keel_custom_op *const *keel_operators_entry(uint32_t version) {
  static const keel_port ns = {.name = "ns", .shape = "1", .dtypes = KEEL_DTYPE_BIT(KEEL_I64)};
  static const keel_schema schema = {.size = sizeof schema, .name = "bench.clock", .outputs = &ns, .output_count = 1};
  static const keel_custom_op op = {.size = sizeof op, .schema = &schema, .plan = plan, .run_tile = note_time};
  static const keel_custom_op *const list[] = {&op, NULL};
  (void)version;
  return list;
}
