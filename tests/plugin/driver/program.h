/* Programs, plans and launches. Nothing is fused or packed: each node is one of the runtime's kernels. */
#ifndef MOCK_PROGRAM_H
#define MOCK_PROGRAM_H

#include "vendor.h"

keel_status supports(void *context, const keel_program_node *node);
keel_status prepare(void *context, const keel_prepare_args *args, void **out_program);
void program_destroy(void *program);
keel_status plan(void *program, const keel_placement *placements, size_t value_count, void **out_plan,
                 int64_t *out_scratch_bytes);
void plan_destroy(void *plan);
keel_status launch(void *device, const keel_launch_args *args, int32_t *out_progress);

/* Has Keel launch blocked commands again. It fits mockrt_host_fn. */
void wake_keel(void *unused);

#endif
