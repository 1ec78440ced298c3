/*
 * Usage: PROGRAM SOCKET SECONDS rewrite|keep
 *
 * One rank of `scripts/bench group`. It answers each line "TRIAL BYTES" with the seconds that a call takes the slowest
 * rank, from a batch of calls that lasts SECONDS. Between trials it sleeps, so that engines can take turns.
 */
#include <stdbool.h>
#include <string.h>

#include "../control.h"
#include "engine.h"

#define MOST_ELEMENTS ((size_t)16 << 20)
#define CHECK_EVERY 1021

static const struct trial {
  const char *name;
  enum collective collective;
  bool symmetric, roots_take_turns;
} trials[] = {
    {"barrier", BARRIER, false, false},
    {"all_reduce", ALL_REDUCE, false, false},
    {"all_reduce_heap", ALL_REDUCE, true, false},
    {"all_gather", ALL_GATHER, false, false},
    {"broadcast", BROADCAST, false, false},
    {"broadcast_in_turn", BROADCAST, false, true},
    {"reduce_scatter", REDUCE_SCATTER, false, false},
    {"reduce_scatter_v", REDUCE_SCATTER_V, false, false},
    {"all_to_all", ALL_TO_ALL, false, false},
    {"all_to_all_v", ALL_TO_ALL_V, false, false},
};

static int rank, size;
static bool rewrites;
static struct call call;

static void stop(const char *why, const char *trial) {
  fprintf(stderr, "%s: %s\n", trial, why);
  exit(EXIT_FAILURE);
}

/* Small whole numbers, so that sums are exact in any order. */
static float input(int writer, int64_t index) { return (float)(index % 251 + INT64_C(256) * writer); }

/* Unequal parts are in pairs of one and a half and one half. */
static int64_t unequal(int64_t part, int number) {
  return number % 2 ? part - part / 2 : number + 1 < size ? part + part / 2 : part;
}

static int64_t part_for(int reader, int writer, int64_t part) {
  if (call.collective == REDUCE_SCATTER_V) return unequal(part, reader);
  return call.collective == ALL_TO_ALL_V ? unequal(part, (reader + writer) % size) : part;
}

static int64_t offset_for(int reader, int writer, int64_t part) {
  int64_t offset = 0;
  for (int before = 0; before < reader; ++before) offset += part_for(before, writer, part);
  return offset;
}

/* `count` is that of the larger tensor. Gives the mean part. */
static int64_t lay_out(int64_t count) {
  const int64_t part = count < size ? 1 : count / size;
  for (int other = 0; other < size; ++other) {
    call.counts[other] = part_for(other, rank, part);
    call.offsets[other] = offset_for(other, rank, part);
  }
  call.source_count = call.target_count = part * size;
  if (call.collective == BARRIER) call.source_count = call.target_count = 0;
  if (call.collective == ALL_REDUCE || call.collective == BROADCAST) call.source_count = call.target_count = count;
  if (call.collective == ALL_GATHER) call.source_count = part;
  if (call.collective == REDUCE_SCATTER || call.collective == REDUCE_SCATTER_V) call.target_count = call.counts[rank];
  return part;
}

static float expected(int64_t index, int64_t part) {
  if (call.collective == BROADCAST) return input(0, index);
  if (call.collective == ALL_GATHER) return input((int)(index / part), index % part);
  if (call.collective == ALL_TO_ALL || call.collective == ALL_TO_ALL_V) {
    int writer = size - 1;
    while (call.offsets[writer] > index) --writer;
    return input(writer, offset_for(rank, writer, part) + index - call.offsets[writer]);
  }
  float sum = 0;
  for (int writer = 0; writer < size; ++writer) {
    sum += input(writer, index + (call.collective == ALL_REDUCE ? 0 : call.offsets[rank]));
  }
  return sum;
}

/* Takes each line of the input back from the other cores' caches, as a program does that computes it anew. */
static void rewrite(int root) {
  if (call.collective == BROADCAST && root != rank) return;
  volatile float *data = call.collective == BROADCAST ? call.target : call.source;
  for (int64_t i = 0; i < call.source_count; i += 16) data[i] = data[i];
}

static double batch_seconds(const struct trial *trial, int64_t calls) {
  const double start = now();
  int root = 0;
  for (int64_t i = 0; i < calls; ++i) {
    if (rewrites) rewrite(root);
    engine_run(root);
    if (trial->roots_take_turns && ++root == size) root = 0;
  }
  return engine_maximum(now() - start);
}

static double checked_trial(const struct trial *trial, int64_t count, double seconds) {
  call.collective = trial->collective;
  const int64_t part = lay_out(count);
  for (int64_t i = call.target_count - 1; i >= 0; i -= CHECK_EVERY) {
    call.target[i] = call.collective == BROADCAST && rank == 0 ? input(0, i) : -1;
  }
  engine_prepare(&call);
  int64_t calls = 1;
  batch_seconds(trial, calls); /* It meets the others, and warms up. */
  double took = batch_seconds(trial, calls);
  while (took < seconds) {
    calls = took * 16 < seconds ? calls * 8 : (int64_t)((double)calls * 1.3 * seconds / took) + 1;
    took = batch_seconds(trial, calls);
  }
  for (int64_t i = call.target_count - 1; i >= 0; i -= CHECK_EVERY) {
    if (call.target[i] != expected(i, part)) stop("the result is wrong", trial->name);
  }
  return took / (double)calls;
}

/* The source and then the target. Every engine gets the same kind of memory, unless it has a symmetric heap. */
static float *buffers(bool symmetric) {
  static float *made[2];
  if (made[symmetric]) return made[symmetric];
  float *memory = symmetric ? engine_allocate_symmetric(2 * MOST_ELEMENTS) : NULL;
  if (!memory && symmetric) stop("this engine has no symmetric heap", "all_reduce_heap");
  if (!memory) memory = aligned_alloc(4096, 2 * MOST_ELEMENTS * sizeof(float));
  if (!memory) stop("out of memory", "buffers");
  return made[symmetric] = memory;
}

/* Only as far as trials have needed, so that many ranks with small tensors need little memory. */
static void choose_buffers(bool symmetric, int64_t count) {
  static int64_t filled[2];
  call.source = buffers(symmetric);
  call.target = call.source + MOST_ELEMENTS;
  for (int64_t *i = &filled[symmetric]; *i < count || *i < size; ++*i) {
    call.source[*i] = call.target[*i] = input(rank, *i);
  }
}

static const struct trial *trial_called(const char *name) {
  for (size_t i = 0; i < sizeof trials / sizeof *trials; ++i) {
    if (strcmp(trials[i].name, name) == 0) return &trials[i];
  }
  stop("there is no such trial", name);
  return NULL;
}

int main(int argc, char **argv) {
  if (argc != 4) return EXIT_FAILURE;
  rewrites = strcmp(argv[3], "rewrite") == 0;
  engine_open(&rank, &size);
  if (size > MOST_RANKS) stop("too many ranks", argv[0]);
  FILE *orders = report_for_orders(argv[1], rank);
  char name[32];
  for (size_t bytes = 0; fscanf(orders, "%31s %zu", name, &bytes) == 2 && bytes / sizeof(float) <= MOST_ELEMENTS;) {
    const struct trial *trial = trial_called(name);
    const int64_t count = (int64_t)(bytes / sizeof(float));
    choose_buffers(trial->symmetric, count);
    answer(orders, checked_trial(trial, count, strtod(argv[2], NULL)));
  }
  engine_close();
  fclose(orders);
  return EXIT_SUCCESS;
}
