/* Open MPI 4.1 has OpenSHMEM 1.4, in which a put with a signal is a put, a fence and a store. */
#if __has_include(<shmem.h>) /* The linter also reads this where it is not installed. */
#include <shmem.h>
#include <stdlib.h>

#include "engine.h"

static long *shared, *own, *signals;

int engine_open(struct memory *out_memory) {
  shmem_init();
  shared = shmem_align(4096, MOST_WORDS * sizeof *shared);
  signals = shmem_align(4096, sizeof *signals);
  own = aligned_alloc(64, MOST_WORDS * sizeof *own);
  if (!shared || !signals || !own) shmem_global_exit(EXIT_FAILURE);
  *out_memory = (struct memory){shared, own};
  signals[0] = 0;
  return shmem_my_pe();
}

void engine_barrier(void) { shmem_barrier_all(); }

void engine_close(void) {
  free(own);
  shmem_finalize();
}

void puts_of(int64_t words, int64_t times) {
  while (times-- > 0) {
    shmem_long_put(shared, own, words, 0);
    shmem_quiet();
  }
}

void strided_puts_of(int64_t words, int64_t times) {
  while (times-- > 0) {
    shmem_long_iput(shared, own, STRIDE, 1, words, 0);
    shmem_quiet();
  }
}

void gets_of(int64_t words, int64_t times) {
  while (times-- > 0) shmem_long_get(own, shared, words, 0);
}

void fetch_adds(int64_t words, int64_t times) {
  while (times-- > 0) shmem_long_atomic_fetch_add(&shared[words - 1], 1, 0);
}

void round_trips_of(int64_t words, int64_t times) {
  static long trip;
  const int rank = shmem_my_pe();
  while (times-- > 0) {
    ++trip;
    if (rank == 1) shmem_long_wait_until(signals, SHMEM_CMP_EQ, trip);
    shmem_long_put(shared, own, words, 1 - rank);
    shmem_fence();
    shmem_long_p(signals, trip, 1 - rank);
    if (rank == 0) shmem_long_wait_until(signals, SHMEM_CMP_EQ, trip);
  }
}
#endif
