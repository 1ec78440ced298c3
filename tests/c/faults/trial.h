/* A trial is one run of a scenario, in a process of its own, with one chosen fault or none. */
#ifndef TESTS_TRIAL_H
#define TESTS_TRIAL_H

#include "../support/support.h"
#include "injection.h"

struct fault {
  enum resource resource;
  int64_t number; /* Of the request that fails, from 1. With 0, none does. */
  bool lasts;     /* So do the later ones, while the scenario gives up and releases everything. */
};

enum { MOST_PLACES = 1 << 13 };

/* A place is a stack of calls. */
struct requests {
  int64_t count;
  _Atomic int64_t place_count;
  int64_t first_from_place[MOST_PLACES];
};

/* The scenario's folder, which is empty at the start of each trial. */
extern const char *trial_folder;

/* Gives what went wrong, or "". */
const char *run_trial(void (*scenario)(void), struct fault fault);
/* Of the latest trial without a fault. */
const struct requests *usual_requests(enum resource resource);
/* Whether any trial has made this call. */
bool was_reached(const char *function);

#endif
