/* Frozen by abi/check --record, without its comments. Do not edit. */
#ifndef KEEL_CUSTOM_OP_H
#define KEEL_CUSTOM_OP_H
#include <keel/schema.h>
#include <keel/tensor.h>
KEEL_BEGIN_DECLS
typedef keel_status (*keel_report_fn)(keel_status status, const char *message);
typedef struct keel_shape_args {
  size_t size;
  void *user;
  keel_report_fn report;
  const keel_schema *schema;
  const keel_attr *attrs;
  const keel_tensor_type *inputs;
  keel_tensor_type *outputs;
} keel_shape_args;
typedef struct keel_operand {
  keel_layout layout;
  void *data;
} keel_operand;
typedef struct keel_kernel_args {
  size_t size;
  void *user;
  keel_report_fn report;
  const keel_schema *schema;
  const keel_attr *attrs;
  const keel_operand *inputs;
  const keel_operand *outputs;
  void *scratch;
  void *tile_scratch;
  int64_t scratch_bytes;
  int64_t tile_scratch_bytes;
} keel_kernel_args;
#define KEEL_MAX_PHASES 8
typedef struct keel_tiling {
  size_t size;
  int64_t tiles[KEEL_MAX_PHASES];
  int64_t scratch_bytes;
  int64_t tile_scratch_bytes;
} keel_tiling;
#define KEEL_CUSTOM_STRIDED 1U
typedef struct keel_custom_op {
  size_t size;
  uint64_t flags;
  const keel_schema *schema;
  keel_status (*shape_rule)(const keel_shape_args *args);
  keel_status (*plan)(const keel_kernel_args *args, keel_tiling *out_tiling);
  keel_status (*run_tile)(const keel_kernel_args *args, int64_t phase, int64_t tile);
  void *user;
  keel_release_fn release;
} keel_custom_op;
KEEL_API keel_status keel_registration_create(const keel_custom_op *op,
                                              keel_registration **out_registration) KEEL_NOEXCEPT;
KEEL_API keel_status keel_registration_retain(keel_registration *registration) KEEL_NOEXCEPT;
KEEL_API keel_status keel_registration_release(keel_registration *registration) KEEL_NOEXCEPT;
typedef const keel_custom_op *const *(*keel_operators_entry_fn)(uint32_t version);
__attribute__((visibility("default"))) const keel_custom_op *const *keel_operators_entry(uint32_t version);
KEEL_END_DECLS
#endif
