/* Frozen by abi/check --record, without its comments. Do not edit. */
#ifndef KEEL_DRIVER_PROGRAM_H
#define KEEL_DRIVER_PROGRAM_H
#include <keel/custom_op.h>
KEEL_BEGIN_DECLS
typedef struct keel_buffer {
  void *memory;
  int64_t offset;
} keel_buffer;
#define KEEL_PROGRAM_CONSTANT 1U
#define KEEL_PROGRAM_EXTERNAL 2U
#define KEEL_PROGRAM_IN_FILE 4U
typedef struct keel_program_value {
  keel_layout layout;
  keel_buffer constant;
  int32_t source;
  uint32_t flags;
} keel_program_value;
typedef struct keel_program_node {
  const keel_schema *schema;
  const keel_attr *attrs;
  const int32_t *inputs;
  size_t input_count;
  const int32_t *outputs;
  size_t output_count;
  const keel_custom_op *custom;
} keel_program_node;
#define KEEL_PREPARE_NO_FUSION 1U
typedef struct keel_prepare_args {
  size_t size;
  uint64_t flags;
  const keel_program_node *nodes;
  size_t node_count;
  const keel_program_value *values;
  size_t value_count;
  uint8_t *fused;
  uint8_t *unused;
  void (*trim)(const struct keel_prepare_args *args, int32_t value);
  keel_status (*charge)(const struct keel_prepare_args *args, int64_t bytes);
  const struct keel_driver_group *group;
} keel_prepare_args;
#define KEEL_PLACEMENT_MISALIGNED 1U
typedef struct keel_placement {
  keel_layout layout;
  int64_t buffer;
  int64_t offset;
  uint64_t flags;
} keel_placement;
#define KEEL_LAUNCH_DONE 0
#define KEEL_LAUNCH_YIELDED 1
#define KEEL_LAUNCH_BLOCKED 2
#define KEEL_HINT_CONTESTED 1U
#define KEEL_WHOLE_LAUNCH (-1)
typedef void (*keel_time_fn)(void *sink, int64_t node, int64_t start_ns, int64_t end_ns, int32_t finished);
typedef struct keel_launch_args {
  size_t size;
  void *plan;
  void *stream;
  const keel_buffer *buffers;
  size_t buffer_count;
  keel_buffer scratch;
  uint64_t *cursor;
  const uint32_t *yield;
  int64_t deadline_ns;
  int64_t width;
  uint64_t flags;
  keel_time_fn report_time;
  void *sink;
  int64_t *out_expected_ns;
} keel_launch_args;
KEEL_END_DECLS
#endif
