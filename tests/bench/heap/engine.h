/* What heap/loop.c times. Rank 1 works on rank 0's memory, and only the round trips need rank 0. */
#ifndef BENCH_HEAP_ENGINE_H
#define BENCH_HEAP_ENGINE_H

#include <stdint.h>

enum { MOST_WORDS = 2 << 20, STRIDE = 16 };

/* Each has MOST_WORDS. */
struct memory {
  int64_t *symmetric, *own;
};

/* Gives this rank. */
int engine_open(struct memory *out_memory);
void engine_barrier(void);
void engine_close(void);

/* Each is done `times` times, on the first `words` of that memory, and is complete each time. */
void puts_of(int64_t words, int64_t times);
void strided_puts_of(int64_t words, int64_t times);
void gets_of(int64_t words, int64_t times);
/* Each adds 1 to the last of the words. */
void fetch_adds(int64_t words, int64_t times);
/* A put with a signal each way. */
void round_trips_of(int64_t words, int64_t times);

#endif
