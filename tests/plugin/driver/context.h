/*
 * Contexts, whose options (all ints) make the mock behave as awkward devices do:
 *  - slice=1       launches one node at a time, and yields;
 *  - block=1       reports each command blocked once, and wakes Keel from the runtime's own thread;
 *  - await_peer=1  reports commands blocked until mockrt_peer_set();
 *  - fail_allocation, fail_stream, fail_launch, fail_fence_record, fail_fence = N
 *                  makes the device's Nth such operation from now on fail, unless the context closes first.
 */
#ifndef MOCK_CONTEXT_H
#define MOCK_CONTEXT_H

#include "vendor.h"

struct habits {
  int64_t slice;
  int64_t block;
  int64_t await_peer;
};

struct context {
  struct device *device;
  struct habits habits;
  int64_t faults[MOCKRT_FAULT_COUNT];
};

keel_status context_open(void *device, const keel_attr *options, size_t option_count, void **out_context,
                         int32_t *out_width, int32_t *out_capacity);
void context_close(void *context);
keel_status context_facts(void *context, keel_fact_fn add, void *sink);

#endif
