/*
 * Usage: PROGRAM SOCKET
 *
 * One of the two ranks of `scripts/bench heap`. Rank 1 answers each line "TRIAL BYTES" with the seconds that a call
 * takes. Between trials both sleep, so that engines can take turns.
 */
#include <stdbool.h>
#include <string.h>

#include "../control.h"
#include "engine.h"

enum { BATCH_WORDS = 4 << 20, WORDS_OF_A_CALL = 256 };

static const struct trial {
  const char *name;
  void (*run)(int64_t words, int64_t times);
  int64_t stride;
} trials[] = {
    {"put", puts_of, 1},          {"strided_put", strided_puts_of, STRIDE}, {"get", gets_of, 1},
    {"fetch_add", fetch_adds, 1}, {"round_trip", round_trips_of, 1},
};

static int rank;
static struct memory memory;

static double batch_seconds(const struct trial *trial, int64_t words, int64_t times) {
  engine_barrier();
  const double start = now();
  if (rank == 1 || trial->run == round_trips_of) trial->run(words, times);
  const double took = now() - start;
  engine_barrier();
  return took;
}

static double checked_trial(const struct trial *trial, int64_t words) {
  const int64_t times = 1 + (BATCH_WORDS / ((words * trial->stride) + WORDS_OF_A_CALL));
  const bool gets = trial->run == gets_of;
  int64_t *const symmetric = &memory.symmetric[(words - 1) * trial->stride], *const own = &memory.own[words - 1];
  int64_t *const source = gets ? symmetric : own, *const target = gets ? own : symmetric;
  batch_seconds(trial, words, 1 + (times / 8));
  *source = times;
  *target = 0;
  const double took = batch_seconds(trial, words, times);
  if (rank == (gets ? 1 : 0) && *target != times) {
    fprintf(stderr, "%s: the result is wrong\n", trial->name);
    exit(EXIT_FAILURE);
  }
  return took / (double)times;
}

int main(int argc, char **argv) {
  if (argc != 2) return EXIT_FAILURE;
  rank = engine_open(&memory);
  memset(memory.symmetric, 1, MOST_WORDS * sizeof(int64_t));
  memset(memory.own, 1, MOST_WORDS * sizeof(int64_t));
  FILE *orders = report_for_orders(argv[1], rank);
  char name[32];
  for (size_t bytes = 0; fscanf(orders, "%31s %zu", name, &bytes) == 2;) {
    for (size_t i = 0; i < sizeof trials / sizeof *trials; ++i) {
      if (strcmp(trials[i].name, name) == 0)
        answer(orders, checked_trial(&trials[i], (int64_t)(bytes / sizeof(int64_t))));
    }
  }
  engine_close();
  fclose(orders);
  return EXIT_SUCCESS;
}
