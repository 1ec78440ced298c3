/* Takes a valid call, and first makes it with each argument spoiled in turn. */
#ifndef TESTS_SWEEP_H
#define TESTS_SWEEP_H

#include "spoilers.h"

/*
 * Every spoiled call must be refused, name the argument, clear its handle results and change no other result. In a
 * forked child, the call must find its handles closed. Last, `call` itself must succeed.
 *
 * `may_be_null` names, separated by spaces, the arguments for which the header allows NULL.
 */
#define SWEEP(call, may_be_null)            \
  do {                                      \
    sweep_next_call(__func__, may_be_null); \
    assert_ok(call);                        \
  } while (0)

/* Defines the case for one function. */
#define SWEEP_TEST(function) TEST(sweep_##function)

/* A miscounted reference shows when the case ends, as a use after free or as a leak. */
#define SWEEP_REFERENCES(kind)                      \
  SWEEP_TEST(keel_##kind##_retain) {                \
    SWEEP(keel_##kind##_retain(live.kind), "");     \
    keep_##kind(live.kind);                         \
  }                                                 \
  SWEEP_TEST(keel_##kind##_release) {               \
    assert_ok(keel_##kind##_retain(live.kind));     \
    SWEEP(keel_##kind##_release(live.kind), #kind); \
    assert_ok(keel_##kind##_release(NULL));         \
  }

/* Sweeps a call that gives a handle in `made`. */
#define SWEEP_MAKING(kind, call, may_be_null) \
  do {                                        \
    keel_##kind *made = NULL;                 \
    SWEEP(call, may_be_null);                 \
    keep_##kind(made);                        \
  } while (0)

void sweep_next_call(const char *case_name, const char *may_be_null);

#endif
