/* What the host asks of its plugins. It knows nothing of Keel. */
#ifndef EFFECT_H
#define EFFECT_H

#include <stdint.h>

enum { EFFECT_WIDTH = 4 };

/* One thread at a time calls an effect. A failing call prints why. */
struct effect {
  const char *name;
  /* Gives its state, or NULL. */
  void *(*start)(void);
  /* A frame is `rows` rows of EFFECT_WIDTH floats. Gives 0 on success. */
  int (*process)(void *state, const float *in, float *out, int64_t rows);
  /* The host may unload the plugin as soon as this returns. */
  void (*stop)(void *state);
};

/* Each plugin exports this. */
extern const struct effect plugin_effect;

#endif
