/*
 * Makes the test a host that is hard to live in. During each call of Keel, a timer's signal interrupts system calls,
 * arithmetic rounds upwards and flushes to zero, and every floating-point exception but "inexact" traps.
 *
 * The setting KEEL_TEST_AWKWARD_HOST does this to every case of any suite.
 */
#ifndef TESTS_AWKWARD_H
#define TESTS_AWKWARD_H

#include <fenv.h>
#include <signal.h>
#include <stdbool.h>

/* Of Arm's FPCR: flush subnormal f16s and f32s, drop a NaN's payload, and give f16 no infinity. */
#define ARM_ODD_MODES (1U << 19 | 1U << 24 | 1U << 25 | 1U << 26)

/* It lasts until the case ends. */
void be_an_awkward_host(void);
/* How many signals have come during calls. */
int interruptions(void);

/* A thread's state outside a call, where the test's own code runs. */
struct calm {
  bool is_disturbed;
  sigset_t mask;
  fenv_t float_mode;
};
struct calm begin_awkwardness(void);
/* Ends the process if the call has changed the floating-point mode. */
void end_awkwardness(const struct calm *calm, const char *call);

#endif
