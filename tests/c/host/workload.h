/* A decoder layer that uses every family of host kernel, at sizes that are no multiple of any vector or tile. */
#ifndef TESTS_WORKLOAD_H
#define TESTS_WORKLOAD_H

#include "../support/support.h"

#define WORKLOAD_INPUTS 4
#define WORKLOAD_OUTPUTS 4

struct workload {
  keel_op *op;
  keel_tensor *inputs[WORKLOAD_INPUTS];
  keel_tensor *outputs[WORKLOAD_OUTPUTS];
};

struct workload new_workload(keel_device *host);
/* The same operator and inputs, with outputs of its own. */
struct workload copy_of_workload(keel_device *host, const struct workload *original);
/* It does not assert, so any thread may call it. */
keel_status start_workload(const struct workload *workload, keel_queue *queue);
void assert_same_results(const struct workload *left, const struct workload *right);

#endif
