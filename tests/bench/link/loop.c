/*
 * Usage: PROGRAM SOCKET [ENGINE'S ARGUMENTS]
 *
 * One rank of `scripts/bench link`. It connects to the Unix socket, says its rank and process id, and then answers each
 * line "TRIAL BYTES" with a number. Between trials it sleeps, so that engines can take turns.
 */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../control.h"
#include "engine.h"

#define LARGEST ((size_t)64 << 20)
#define WINDOW_BYTES ((size_t)64 << 20)
#define WARM_UP_SECONDS 0.003
#define SECONDS 0.015
#define IDLE_SECONDS 0.25
#define TRIPS 100

static int rank;
static unsigned char *source, *target;

static void pass(int from, void *data, size_t bytes) {
  (rank == from ? engine_send : engine_receive)(0, data, bytes);
  engine_wait(0);
}

/* Each of these gives how many messages it timed. */
static int ping_pong(size_t bytes) {
  for (int i = 0; i < TRIPS; ++i) {
    pass(0, rank == 0 ? source : target, bytes);
    pass(1, rank == 1 ? source : target, bytes);
  }
  return 2 * TRIPS;
}

/* A window of messages from one buffer to one buffer, as in the OSU benchmarks. */
static int stream(size_t bytes) {
  const int count = bytes * ENGINE_SLOTS <= WINDOW_BYTES ? ENGINE_SLOTS : (int)(WINDOW_BYTES / bytes);
  for (int slot = 0; slot < count; ++slot) {
    if (rank == 0) engine_send(slot, source, bytes);
    if (rank == 1) engine_receive(slot, target, bytes);
  }
  for (int slot = 0; slot < count; ++slot) engine_wait(slot);
  return count;
}

static int copy(size_t bytes) {
  const int count = bytes * ENGINE_SLOTS <= WINDOW_BYTES ? ENGINE_SLOTS : (int)(WINDOW_BYTES / bytes);
  for (int i = 0; rank == 1 && i < count; ++i) {
    memcpy(target, source, bytes);
    __asm__ volatile("" ::: "memory");
  }
  return count;
}

/* Rank 1 keeps the time, and says after each batch whether another follows. */
static double seconds_per_message(int (*batch)(size_t), size_t bytes, double seconds) {
  const double start = now();
  int64_t messages = 0;
  for (int64_t again = 1; again;) {
    messages += batch(bytes);
    again = now() < start + seconds;
    pass(1, &again, sizeof again);
  }
  return (now() - start) / (double)messages;
}

static double checked_trial(int (*batch)(size_t), size_t bytes) {
  memset(target, 0, bytes);
  seconds_per_message(batch, bytes, WARM_UP_SECONDS);
  const double seconds = seconds_per_message(batch, bytes, SECONDS);
  /* Open MPI may still hold rank 1's acknowledgements, which it sends only while that rank is inside a call. */
  pass(0, &(int64_t){0}, sizeof(int64_t));
  if (rank == 1 && memcmp(target, source, bytes) != 0) {
    fprintf(stderr, "a message of %zu bytes arrived wrong\n", bytes);
    exit(EXIT_FAILURE);
  }
  return seconds;
}

/* The share of a core that rank 1 takes while it waits for a message. */
static double idle(void) {
  const double before = seconds_of(CLOCK_PROCESS_CPUTIME_ID);
  if (rank == 0) usleep((useconds_t)(IDLE_SECONDS * 1e6));
  pass(0, target, 8);
  return (seconds_of(CLOCK_PROCESS_CPUTIME_ID) - before) / IDLE_SECONDS;
}

int main(int argc, char **argv) {
  if (argc < 2) return EXIT_FAILURE;
  rank = engine_open(argv + 2);
  source = engine_allocate(LARGEST);
  target = engine_allocate(LARGEST);
  for (size_t i = 0; i < LARGEST; ++i) source[i] = (unsigned char)(i + i / 251 + 1);

  FILE *orders = report_for_orders(argv[1], rank);
  char trial[16];
  for (size_t bytes = 0; fscanf(orders, "%15s %zu", trial, &bytes) == 2 && bytes <= LARGEST;) {
    int (*const batch)(size_t) = strcmp(trial, "ping-pong") == 0 ? ping_pong
                                 : strcmp(trial, "stream") == 0  ? stream
                                                                 : copy;
    answer(orders, strcmp(trial, "idle") == 0 ? idle() : checked_trial(batch, bytes));
  }
  engine_close();
  fclose(orders);
  return EXIT_SUCCESS;
}
