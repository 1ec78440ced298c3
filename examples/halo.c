/*
 * Heat spreads through a plate from its hot left edge. Each rank has a strip of columns, and after every step puts its
 * outer ones into its neighbours' halos. Any number of ranks prints the same:
 *
 *   keel run -n 3 build/examples/halo
 */
#include <keel/keel.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 24, COLUMNS = 31, STEPS = 400, LEFT = 0, RIGHT = 1 };

static keel_group *group;
static int32_t rank, ranks;

static void check(keel_status status) {
  if (status == KEEL_OK) return;
  fprintf(stderr, "%s: %s\n", keel_status_name(status), keel_last_error());
  exit(EXIT_FAILURE); /* The other ranks' waits fail, and name this one. */
}

static int64_t width_of(int32_t owner) { return (COLUMNS * (owner + 1) / ranks) - (COLUMNS * owner / ranks); }

/* The same on every rank, as a symmetric tensor's shape must be. */
static int64_t row_length(void) { return ((COLUMNS + ranks - 1) / ranks) + 2; }

static double *elements(keel_tensor *tensor) {
  keel_tensor_desc desc = {.size = sizeof desc};
  check(keel_tensor_describe(tensor, &desc));
  return (double *)((char *)desc.memory + desc.offset);
}

static void relax(double *next, const double *now) {
  const int64_t down = row_length(), width = width_of(rank);
  for (int64_t row = 1; row <= ROWS; ++row) {
    for (int64_t at = (row * down) + 1; at <= (row * down) + width; ++at) {
      next[at] = (now[at - 1] + now[at + 1] + now[at - down] + now[at + down]) / 4;
    }
  }
}

/* Puts one column of this rank's strip into another of the peer's, and counts it in the peer's `arrivals[side]`. */
static void send_column(keel_tensor *strip, int64_t from, int32_t peer, int64_t to, keel_tensor *arrivals, int side) {
  keel_tensor *source, *target;
  check(keel_tensor_slice(strip, 1, from, from + 1, 1, &source));
  check(keel_tensor_slice(strip, 1, to, to + 1, 1, &target));
  check(keel_heap_put_signal(group, peer, target, source, arrivals, side, KEEL_ATOMIC_ADD, 1, NULL, NULL));
  keel_tensor_release(source);
  keel_tensor_release(target);
}

static void await_column(keel_tensor *arrivals, int side, int64_t step) {
  check(keel_heap_wait_until(group, arrivals, side, KEEL_COMPARE_GE, step, KEEL_FOREVER, NULL, NULL, NULL));
}

/* Reads every rank's strip where it lies. */
static double total_heat(keel_tensor *strip) {
  double total = 0;
  for (int32_t peer = 0; peer < ranks; ++peer) {
    keel_tensor *theirs;
    check(keel_heap_map(group, peer, strip, &theirs));
    const double *cells = elements(theirs);
    for (int64_t column = 1; column <= width_of(peer); ++column) {
      for (int64_t row = 1; row <= ROWS; ++row) total += cells[(row * row_length()) + column];
    }
    keel_tensor_release(theirs);
  }
  return total;
}

int main(void) {
  keel_device *device;
  check(keel_device_open("host", NULL, 0, &device));
  check(keel_group_world(device, NULL, 0, KEEL_FOREVER, &group));
  check(keel_group_rank(group, &rank));
  check(keel_group_size(group, &ranks));
  if (ranks > COLUMNS) {
    fprintf(stderr, "expected at most %d ranks, one for each column\n", COLUMNS);
    return EXIT_FAILURE;
  }

  /* Steps write two strips in turn. A neighbour is at most one step ahead, so it never writes a halo that is in use. */
  const int64_t shape[] = {ROWS + 2, row_length()}, sides = 2;
  keel_tensor *strips[2], *arrivals;
  check(keel_heap_allocate(group, KEEL_I64, &sides, 1, NULL, 0, &arrivals));
  for (int i = 0; i < 2; ++i) {
    check(keel_heap_allocate(group, KEEL_F64, shape, 2, NULL, 0, &strips[i]));
    for (int64_t row = 1; rank == 0 && row <= ROWS; ++row) elements(strips[i])[row * row_length()] = 100;
  }

  for (int64_t step = 1; step <= STEPS; ++step) {
    keel_tensor *next = strips[step % 2];
    relax(elements(next), elements(strips[(step - 1) % 2]));
    if (rank > 0) send_column(next, 1, rank - 1, width_of(rank - 1) + 1, arrivals, RIGHT);
    if (rank < ranks - 1) send_column(next, width_of(rank), rank + 1, 0, arrivals, LEFT);
    if (rank > 0) await_column(arrivals, LEFT, step);
    if (rank < ranks - 1) await_column(arrivals, RIGHT, step);
  }

  check(keel_group_barrier(group, NULL, NULL));
  if (rank == 0) printf("heat after %d steps: %.17g\n", STEPS, total_heat(strips[STEPS % 2]));

  keel_tensor *const all[] = {arrivals, strips[0], strips[1]};
  for (int i = 0; i < 3; ++i) {
    check(keel_heap_free(group, all[i]));
    keel_tensor_release(all[i]);
  }
  keel_group_release(group);
  keel_device_release(device);
  return 0;
}
