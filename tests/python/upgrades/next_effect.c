/* The example's plugin in C, which also calls the function that the next version adds. Its own table is renamed. */
#include <keel/keel.h>
#include <stdio.h>

#include "../../../examples/plugins/effect.h"

#ifdef NEXT

extern const struct effect plain_effect;

static void *start(void) {
  keel_device *host = NULL;
  double celsius = 0;
  if (keel_device_open("host", NULL, 0, &host) != KEEL_OK) return NULL;
  const keel_status status = keel_device_temperature(host, &celsius);
  if (status != KEEL_UNSUPPORTED) fprintf(stderr, "%s\n", keel_status_name(status));
  keel_device_release(host);
  return status == KEEL_UNSUPPORTED ? plain_effect.start() : NULL;
}

static int process(void *state, const float *in, float *out, int64_t rows) {
  return plain_effect.process(state, in, out, rows);
}

static void stop(void *state) { plain_effect.stop(state); }

const struct effect plugin_effect = {"softmax, on the next version", start, process, stop};

#endif
