/*
 * What one thread's calls should come to. It knows nothing of timing: it is given each command in the order of
 * submission, with the status that it ended with, says whether that was possible, and applies its effect.
 */
#ifndef TESTS_MODEL_H
#define TESTS_MODEL_H

#include "../support/support.h"

enum { ROWS = 12, COLUMNS = 20, ELEMENTS = ROWS * COLUMNS, STORAGES = 5, MOST_QUEUES = 16 };

struct view {
  int storage;
  int64_t offset, shape[2], strides[2];
};

struct command {
  enum kind { FILL, COPY, ADD, BAD_GATHER, CALLBACK, MARKER, WAIT } kind;
  int queue; /* Or -1, for a run without one. */
  struct view target, source;
  float value;
  keel_status natural; /* Its status, if nothing gets in its way. */
  const struct command *awaited;
  /* SURELY is for one whose queue was suspended from its submission until it was cancelled. */
  enum { NEVER, PERHAPS, SURELY } cancelled;
  bool refused;
  keel_status status; /* Of its event or its refusal. A wait has no event. */
};

struct model {
  bool is_host;
  float elements[STORAGES][ELEMENTS]; /* NaN is unspecified. */
  uint32_t possible[MOST_QUEUES];     /* A bit for each status that the queue may have by now. */
};

struct view whole(int storage);
struct view sliced(struct view view, int axis, int64_t start, int64_t count, int64_t step);
struct view permuted(struct view view);

/* False if its status is impossible. */
bool apply(struct model *model, const struct command *command);
/* Likewise, for the status of the queue itself. */
bool observe_queue(struct model *model, int queue, keel_status status);

#endif
