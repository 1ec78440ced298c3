#include "awkward.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#ifdef __x86_64__
#include <pmmintrin.h>
#endif

#include "runner.h"

enum { SIGNAL_INTERVAL_NS = 200000 };

static atomic_bool is_awkward;
static atomic_int signal_count;
static timer_t timer;

static void count_signal(int number) {
  (void)number;
  ++signal_count;
}

static void mask_signal(int how, sigset_t *out_before) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGRTMIN);
  pthread_sigmask(how, &set, out_before);
}

static void calm_down(void *unused) {
  (void)unused;
  is_awkward = false;
  timer_delete(timer);
}

void be_an_awkward_host(void) {
  if (atomic_exchange(&is_awkward, true)) return;
  mask_signal(SIG_BLOCK, NULL);
  assert_int_equal(sigaction(SIGRTMIN, &(struct sigaction){.sa_handler = count_signal}, NULL), 0); /* No SA_RESTART. */
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN};
  assert_int_equal(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
  defer(calm_down, NULL);
  const struct timespec interval = {.tv_nsec = SIGNAL_INTERVAL_NS};
  assert_int_equal(timer_settime(timer, 0, &(struct itimerspec){interval, interval}, NULL), 0);
}

int interruptions(void) { return signal_count; }

static _Thread_local unsigned awkward_mode;

static unsigned present_mode(void) {
#ifdef __x86_64__
  return (_mm_getcsr() & ~_MM_EXCEPT_MASK) | (unsigned)(fegetround() | fegetexcept()) << 16;
#elif defined(__aarch64__)
  return __builtin_aarch64_get_fpcr();
#else
  return fegetround() | fegetexcept();
#endif
}

struct calm begin_awkwardness(void) {
  struct calm calm = {.is_disturbed = is_awkward};
  if (!calm.is_disturbed) return calm;
  feholdexcept(&calm.float_mode);
  fesetround(FE_UPWARD);
  feenableexcept(FE_ALL_EXCEPT & ~FE_INEXACT);
#ifdef __x86_64__
  _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
#elif defined(__aarch64__)
  __builtin_aarch64_set_fpcr(__builtin_aarch64_get_fpcr() | ARM_ODD_MODES);
#endif
  awkward_mode = present_mode();
  mask_signal(SIG_UNBLOCK, &calm.mask);
  return calm;
}

void end_awkwardness(const struct calm *calm, const char *call) {
  if (!calm->is_disturbed) return;
  pthread_sigmask(SIG_SETMASK, &calm->mask, NULL);
  if (present_mode() != awkward_mode) {
    fprintf(stderr, "%s changed the floating-point mode from %x to %x\n", call, awkward_mode, present_mode());
    abort();
  }
  fesetenv(&calm->float_mode);
}
