/* A small network, and calls of it on the caller's own memory. Nothing here but `save_network` asserts. */
#ifndef TESTS_CALLS_H
#define TESTS_CALLS_H

#include <pthread.h>

#include "../support/support.h"

enum { NETWORK_WIDTH = 24, MOST_ROWS = 200 };

/* Writes a model file from "x" to "y", both f32[rows, NETWORK_WIDTH], and gives its path. */
const char *save_network(void);
/* Opens a host context of one thread with one more option, and compiles the file for it. NULL on failure. */
keel_op *load_network(const char *path, keel_attr option, keel_device **out_host);

struct rows {
  float x[MOST_ROWS * NETWORK_WIDTH], y[MOST_ROWS * NETWORK_WIDTH];
};
keel_status call_on(keel_op *op, struct rows *rows, int64_t count);
keel_status reserve_for(keel_device *host, keel_op *op, struct rows *rows, int64_t count);

#endif
