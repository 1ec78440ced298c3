/* What the measuring loop needs from a library of collectives. A failure ends the program. */
#ifndef BENCH_GROUP_ENGINE_H
#define BENCH_GROUP_ENGINE_H

#include <stddef.h>
#include <stdint.h>

#define MOST_RANKS 64

enum collective {
  BARRIER,
  ALL_REDUCE,
  ALL_GATHER,
  BROADCAST,
  REDUCE_SCATTER,
  REDUCE_SCATTER_V,
  ALL_TO_ALL,
  ALL_TO_ALL_V
};

/* Sums of f32. A broadcast is in place, in `target`. */
struct call {
  enum collective collective;
  float *source, *target;
  int64_t source_count, target_count;
  int64_t counts[MOST_RANKS], offsets[MOST_RANKS]; /* Each rank's part. An all-to-all gets as much as it gives. */
};

void engine_open(int *out_rank, int *out_size);
/* Collective. Memory from the symmetric heap, if there is one, which lasts until the end. Otherwise NULL. */
float *engine_allocate_symmetric(size_t count);
/* `call` lasts until the next. */
void engine_prepare(const struct call *call);
void engine_run(int root);
/* Collective. */
double engine_maximum(double own);
void engine_close(void);

#endif
