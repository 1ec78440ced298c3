#include "program.h"

#include <stdlib.h>
#include <string.h>

#include "context.h"
#include "operators.h"

/* The cursor is the next node, plus this flag once the command has been blocked. */
#define HAS_BLOCKED (UINT64_C(1) << 63)

struct program {
  struct habits habits;
  const keel_program_node *nodes;
  size_t node_count;
  keel_buffer constants[]; /* One per value. */
};

struct plan {
  const struct program *program;
  int64_t scratch_doubles;
  keel_placement placements[]; /* One per value. */
};

keel_status supports(void *context, const keel_program_node *node) {
  (void)context;
  mockrt_kernel kernel;
  return choose_kernel(node, &kernel);
}

keel_status prepare(void *context, const keel_prepare_args *args, void **out_program) {
  struct program *program = malloc(sizeof *program + args->value_count * sizeof program->constants[0]);
  if (!program) return refuse(KEEL_OUT_OF_MEMORY, "cannot allocate a program");
  *program = (struct program){((struct context *)context)->habits, args->nodes, args->node_count};
  for (size_t i = 0; i < args->value_count; ++i) program->constants[i] = args->values[i].constant;
  *out_program = program;
  return KEEL_OK;
}

void program_destroy(void *program) { free(program); }

static int64_t widest_normalised_row(const struct program *program, const keel_placement *placements) {
  int64_t widest = 0;
  for (const keel_program_node *node = program->nodes; node < program->nodes + program->node_count; ++node) {
    if (strcmp(node->schema->name, "rms_norm") != 0) continue;
    const keel_tensor_type *x = &placements[node->inputs[0]].layout.type;
    if (x->shape[x->rank - 1] > widest) widest = x->shape[x->rank - 1];
  }
  return widest;
}

keel_status plan(void *program, const keel_placement *placements, size_t value_count, void **out_plan,
                 int64_t *out_scratch_bytes) {
  const struct program *prepared = program;
  for (size_t i = 0; i < prepared->node_count; ++i) {
    const keel_status status = check_ports(&prepared->nodes[i], placements);
    if (status) return status;
  }
  struct plan *made = malloc(sizeof *made + value_count * sizeof *placements);
  if (!made) return refuse(KEEL_OUT_OF_MEMORY, "cannot allocate a plan");
  *made = (struct plan){program, widest_normalised_row(program, placements)};
  memcpy(made->placements, placements, value_count * sizeof *placements);
  *out_plan = made;
  *out_scratch_bytes = made->scratch_doubles * (int64_t)sizeof(double);
  return KEEL_OK;
}

void plan_destroy(void *plan) { free(plan); }

static mockrt_tensor locate(const keel_launch_args *args, int32_t value) {
  const struct plan *planned = args->plan;
  if (value < 0 || planned->placements[value].layout.type.dtype == KEEL_DTYPE_NONE) {
    return (mockrt_tensor){.type = MOCKRT_ABSENT};
  }
  const keel_placement *placement = &planned->placements[value];
  if (placement->buffer < 0) return to_tensor(&placement->layout, planned->program->constants[value]);
  const keel_buffer buffer = args->buffers[placement->buffer];
  return to_tensor(&placement->layout, (keel_buffer){buffer.memory, buffer.offset + placement->offset});
}

static keel_status launch_node(void *device, const keel_launch_args *args, const keel_program_node *node) {
  const int64_t scratch_doubles = ((const struct plan *)args->plan)->scratch_doubles;
  const keel_layout scratch = {.type = {KEEL_F64, 1, {scratch_doubles}}, .strides = {1}};
  mockrt_kernel kernel = {.workspace = to_tensor(&scratch, args->scratch),
                          .tag = node - ((const struct plan *)args->plan)->program->nodes};
  for (size_t i = 0; i < node->input_count && i < MOCKRT_MAX_INPUTS; ++i) {
    kernel.inputs[i] = locate(args, node->inputs[i]);
  }
  for (size_t i = 0; i < node->output_count && i < MOCKRT_MAX_OUTPUTS; ++i) {
    kernel.outputs[i] = locate(args, node->outputs[i]);
  }
  const keel_status status = choose_kernel(node, &kernel);
  return status ? status : CALL(device, launch, args->stream, &kernel);
}

void wake_keel(void *unused) {
  (void)unused;
  services->wake(services);
}

static keel_status block_if_due(void *device, const keel_launch_args *args, struct habits habits, bool *out_blocked) {
  if (habits.block && !(*args->cursor & HAS_BLOCKED)) {
    *args->cursor |= HAS_BLOCKED;
    *out_blocked = true;
    /* As with a real peer, this may wake Keel before the launch has even returned. */
    return CALL(device, call_host, args->stream, wake_keel, NULL);
  }
  bool peer_present = true;
  const keel_status status = habits.await_peer ? CALL(device, peer_get, &peer_present) : KEEL_OK;
  *out_blocked = !peer_present;
  return status;
}

static bool must_yield(const keel_launch_args *args) {
  return __atomic_load_n(args->yield, __ATOMIC_RELAXED) || services->now_ns() >= args->deadline_ns;
}

keel_status launch(void *device, const keel_launch_args *args, int32_t *out_progress) {
  const struct program *program = ((const struct plan *)args->plan)->program;
  bool blocked = false;
  keel_status status = block_if_due(device, args, program->habits, &blocked);
  if (blocked) {
    *out_progress = KEEL_LAUNCH_BLOCKED;
    return status;
  }
  const size_t first = *args->cursor & ~HAS_BLOCKED;
  for (size_t node = first; node < program->node_count && !status; ++node, ++*args->cursor) {
    if (node > first && (program->habits.slice || must_yield(args))) {
      *out_progress = KEEL_LAUNCH_YIELDED;
      break;
    }
    status = launch_node(device, args, &program->nodes[node]);
  }
  return status;
}
