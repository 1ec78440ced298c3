/* A measuring rank's side of trial_ranks.py. */
#ifndef BENCH_CONTROL_H
#define BENCH_CONTROL_H

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

static inline double seconds_of(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static inline double now(void) { return seconds_of(CLOCK_MONOTONIC); }

/* Connects to the Unix socket, and says this rank and process id. Orders are read from the result. */
static inline FILE *report_for_orders(const char *path, int rank) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
  const int control = socket(AF_UNIX, SOCK_STREAM, 0);
  if (control < 0 || connect(control, (struct sockaddr *)&address, sizeof address) != 0) exit(EXIT_FAILURE);
  dprintf(control, "%d %d\n", rank, getpid());
  FILE *orders = fdopen(control, "r");
  if (!orders) exit(EXIT_FAILURE);
  return orders;
}

static inline void answer(FILE *orders, double figure) { dprintf(fileno(orders), "%g\n", figure); }

#endif
