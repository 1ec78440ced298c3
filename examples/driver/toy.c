/*
 * The least that a driver must be. Its "device" is memory from malloc(), and does each piece of work at once. It has
 * three kernels, on f32 with any strides: `fill`, and `elementwise` with the ops `cast` and `add`.
 */
#include <fenv.h>
#include <keel/driver.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static const keel_services *keel;

static keel_status hand_over(void *made, void **out) {
  *out = made;
  return made ? KEEL_OK : keel->fail(KEEL_OUT_OF_MEMORY, "the toy is out of memory");
}

/* Devices and memory. */

static keel_status device_count(int32_t *out_count) {
  *out_count = 1;
  return KEEL_OK;
}

static keel_status device_open(int32_t index, void **out_device) { return hand_over(malloc(1), out_device); }

static keel_status allocate(void *device, int64_t bytes, void **out_memory) {
  return hand_over(aligned_alloc(64, ((size_t)bytes + 63) / 64 * 64), out_memory);
}

static void deallocate(void *device, void *memory, int64_t bytes) { free(memory); }

/* Streams and fences. Work is done when the call that asked for it returns, so there is nothing to wait for. */

static keel_status stream_create(void *device, int32_t priority, void **out_stream) {
  return hand_over(device, out_stream);
}

static keel_status fence_record(void *device, void *stream, void **out_fence) { return hand_over(device, out_fence); }

static keel_status fence_wait(void *device, void *fence, int64_t timeout_ns) { return KEEL_OK; }

static void forget(void *device, void *stream_or_fence) {}

/* Copies to and from the host. */

static const int64_t element_bytes[] = {[KEEL_F32] = 4, [KEEL_F16] = 2, [KEEL_BF16] = 2, [KEEL_F64] = 8, [KEEL_I8] = 1,
                                        [KEEL_U8] = 1,  [KEEL_I32] = 4, [KEEL_I64] = 8,  [KEEL_BOOL] = 1};

static int64_t element_count(const keel_tensor_type *type) {
  int64_t count = 1;
  for (int32_t axis = 0; axis < type->rank; ++axis) count *= type->shape[axis];
  return count;
}

/* Finds element `index`, in row-major order, of a tensor that is broadcast to `type`. */
static void *element(keel_buffer first, const keel_layout *layout, const keel_tensor_type *type, int64_t index) {
  int64_t offset = 0;
  for (int32_t own = layout->type.rank - 1, axis = type->rank - 1; own >= 0; --own, --axis) {
    if (layout->type.shape[own] > 1) offset += index % type->shape[axis] * layout->strides[own];
    index /= type->shape[axis];
  }
  return (char *)first.memory + first.offset + offset * element_bytes[layout->type.dtype];
}

static keel_status copy(keel_buffer tensor, const keel_layout *layout, char *host, bool to_host) {
  const size_t dtype = (size_t)layout->type.dtype;
  const int64_t bytes = dtype < sizeof element_bytes / sizeof *element_bytes ? element_bytes[dtype] : 0;
  if (bytes == 0) return keel->fail(KEEL_UNSUPPORTED, "the toy does not know this type");
  for (int64_t i = 0, count = element_count(&layout->type); i < count; ++i, host += bytes) {
    void *own = element(tensor, layout, &layout->type, i);
    memcpy(to_host ? host : own, to_host ? own : host, (size_t)bytes);
  }
  return KEEL_OK;
}

static keel_status upload(void *device, void *stream, const keel_buffer *target, const keel_layout *layout,
                          const void *source) {
  return copy(*target, layout, (char *)source, false);
}

static keel_status download(void *device, void *stream, void *target, const keel_buffer *source,
                            const keel_layout *layout) {
  return copy(*source, layout, target, true);
}

/* Operators. */

enum kernel { NO_KERNEL, FILL, CAST, ADD };
static const size_t inputs_of_kernel[] = {[FILL] = 1, [CAST] = 1, [ADD] = 2};
enum { KNOWN_ATTRS = 3 }; /* `fill` has value, shape and dtype; `elementwise` has op, scalar and dtype. */

struct program {
  const keel_program_node *nodes;
  size_t node_count;
  keel_buffer constants[]; /* One per value. */
};

struct plan {
  const struct program *program;
  keel_placement placements[]; /* One per value. */
};

static enum kernel kernel_of(const keel_program_node *node) {
  if (strcmp(node->schema->name, "fill") == 0) return FILL;
  if (strcmp(node->schema->name, "elementwise") != 0) return NO_KERNEL;
  if (strcmp(node->attrs[0].text, "cast") == 0) return CAST;
  return strcmp(node->attrs[0].text, "add") == 0 ? ADD : NO_KERNEL;
}

static bool is_default(const keel_attr *attr, const keel_attr *standard) {
  if (attr->kind == KEEL_ATTR_INT) return attr->integer == standard->integer;
  if (attr->kind == KEEL_ATTR_REAL) return attr->real == standard->real;
  if (attr->kind == KEEL_ATTR_TEXT) return strcmp(attr->text, standard->text) == 0;
  return attr->count == 0 && standard->count == 0;
}

static keel_status supports(void *context, const keel_program_node *node) {
  if (!kernel_of(node)) return keel->fail(KEEL_UNSUPPORTED, "the toy can only fill, copy and add");
  /* A later Keel may append attributes, whose defaults keep the old results. */
  for (size_t i = KNOWN_ATTRS; i < node->schema->attr_count; ++i) {
    if (!is_default(&node->attrs[i], &node->schema->attrs[i].value)) {
      return keel->fail(KEEL_UNSUPPORTED, "the toy does not know one of these attributes");
    }
  }
  return KEEL_OK;
}

static keel_status prepare(void *context, const keel_prepare_args *args, void **out_program) {
  for (size_t i = 0; i < args->value_count; ++i) {
    const keel_dtype dtype = args->values[i].layout.type.dtype; /* It may not be known yet. */
    if (dtype != KEEL_DTYPE_NONE && dtype != KEEL_F32) return keel->fail(KEEL_UNSUPPORTED, "the toy has only f32");
  }
  struct program *program = malloc(sizeof *program + args->value_count * sizeof program->constants[0]);
  if (program) {
    *program = (struct program){args->nodes, args->node_count};
    for (size_t i = 0; i < args->value_count; ++i) program->constants[i] = args->values[i].constant;
  }
  return hand_over(program, out_program);
}

static bool is_present(const keel_placement *placements, int32_t value) {
  return value >= 0 && placements[value].layout.type.dtype != KEEL_DTYPE_NONE;
}

/* The kernel knows the first `known` ports. A later Keel may append more. */
static bool can_take(const keel_placement *placements, const int32_t *values, size_t count, size_t known) {
  for (size_t i = 0; i < count; ++i) {
    if (is_present(placements, values[i]) && (i >= known || placements[values[i]].layout.type.dtype != KEEL_F32)) {
      return false;
    }
  }
  return true;
}

static keel_status plan(void *prepared, const keel_placement *placements, size_t value_count, void **out_plan,
                        int64_t *out_scratch_bytes) {
  const struct program *program = prepared;
  for (const keel_program_node *node = program->nodes; node < program->nodes + program->node_count; ++node) {
    if (!can_take(placements, node->inputs, node->input_count, inputs_of_kernel[kernel_of(node)]) ||
        !can_take(placements, node->outputs, node->output_count, 1)) {
      return keel->fail(KEEL_UNSUPPORTED, "the toy has only f32, and no masks");
    }
  }
  struct plan *made = malloc(sizeof *made + value_count * sizeof *placements);
  if (made) {
    made->program = program;
    memcpy(made->placements, placements, value_count * sizeof *placements);
  }
  *out_scratch_bytes = 0;
  return hand_over(made, out_plan);
}

static void *operand(const keel_launch_args *args, int32_t value, const keel_tensor_type *type, int64_t index) {
  const struct plan *planned = args->plan;
  const keel_placement *place = &planned->placements[value];
  keel_buffer first = planned->program->constants[value];
  if (place->buffer >= 0) {
    first = args->buffers[place->buffer];
    first.offset += place->offset;
  }
  return element(first, &place->layout, type, index);
}

static void run_node(const keel_launch_args *args, const keel_program_node *node) {
  const keel_placement *placements = ((const struct plan *)args->plan)->placements;
  const keel_tensor_type *type = &placements[node->outputs[0]].layout.type;
  const enum kernel kernel = kernel_of(node);
  const bool has_b = kernel == ADD && is_present(placements, node->inputs[1]);
  float b = (float)node->attrs[kernel == FILL ? 0 : 1].real; /* `value` or `scalar`. */
  for (int64_t i = 0, count = element_count(type); i < count; ++i) {
    float y = b; /* Elements may be misaligned, so they go through memcpy(). */
    if (kernel != FILL) memcpy(&y, operand(args, node->inputs[0], type, i), sizeof y);
    if (has_b) memcpy(&b, operand(args, node->inputs[1], type, i), sizeof b);
    if (kernel == ADD) y += b;
    memcpy(operand(args, node->outputs[0], type, i), &y, sizeof y);
  }
}

/* The cursor is the next node. Between nodes it gives the device back, if that is wanted. */
static keel_status launch(void *device, const keel_launch_args *args, int32_t *out_progress) {
  const struct program *program = ((const struct plan *)args->plan)->program;
  fenv_t callers_mode; /* It may trap, or round another way. */
  fegetenv(&callers_mode);
  fesetenv(FE_DFL_ENV);
  while (*args->cursor < program->node_count) {
    run_node(args, &program->nodes[(*args->cursor)++]);
    if (__atomic_load_n(args->yield, __ATOMIC_RELAXED) || keel->now_ns() >= args->deadline_ns) break;
  }
  fesetenv(&callers_mode);
  if (*args->cursor < program->node_count) *out_progress = KEEL_LAUNCH_YIELDED;
  return KEEL_OK;
}

const keel_driver *keel_driver_entry(const keel_services *services) {
  static const keel_driver table = {
      .size = sizeof table,
      .needs_version = KEEL_MAKE_VERSION(1, 0, 0),
      .description = "A toy that fills, copies and adds",
      .device_count = device_count,
      .device_open = device_open,
      .device_close = free,
      .allocate = allocate,
      .deallocate = deallocate,
      .stream_create = stream_create,
      .stream_destroy = forget,
      .upload = upload,
      .download = download,
      .fence_record = fence_record,
      .fence_wait = fence_wait,
      .fence_destroy = forget,
      .supports = supports,
      .prepare = prepare,
      .program_destroy = free,
      .plan = plan,
      .plan_destroy = free,
      .launch = launch,
  };
  keel = services;
  return &table;
}
