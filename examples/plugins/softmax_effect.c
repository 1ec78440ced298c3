/* A plugin in C that uses Keel. */
#include <keel/keel.h>
#include <stdio.h>
#include <stdlib.h>

#include "effect.h"

struct state {
  keel_device *device;
  keel_op *softmax;
};

/* A guest reports a failure, and never exits. */
static int failed(keel_status status) {
  if (status != KEEL_OK) fprintf(stderr, "softmax: %s: %s\n", keel_status_name(status), keel_last_error());
  return status != KEEL_OK;
}

static void stop(void *user) {
  struct state *state = user;
  keel_op_release(state->softmax);
  /* This ends only our own work. If no other plugin has a context open, it also joins Keel's threads. */
  if (state->device) failed(keel_device_close(state->device, KEEL_FOREVER));
  keel_device_release(state->device);
  free(state);
}

static void *start(void) {
  struct state *state = calloc(1, sizeof *state);
  if (state && (failed(keel_device_open("host", NULL, 0, &state->device)) ||
                failed(keel_op_create(state->device, "softmax", NULL, 0, &state->softmax)))) {
    stop(state);
    return NULL;
  }
  return state;
}

static int process(void *user, const float *in, float *out, int64_t rows) {
  const struct state *state = user;
  const int64_t shape[] = {rows, EFFECT_WIDTH};
  keel_tensor_desc x = {.size = sizeof x, .dtype = KEEL_F32, .rank = 2, .shape = shape}, y = x;
  const keel_tensor_desc *inputs[] = {&x}, *outputs[] = {&y};
  x.memory = (void *)in;
  y.memory = out;
  return failed(keel_op_call(state->softmax, inputs, 1, outputs, 1));
}

const struct effect plugin_effect = {"softmax, in C", start, process, stop};
