/* Valid calls of <keel/group.h>. The live group has one rank. */
#include <unistd.h>

#include "sweep.h"

#define TIMEOUT ATTRS(int_attr("timeout_ns", PATIENCE))

SWEEP_REFERENCES(group)

SWEEP_TEST(keel_group_join) {
  const char *name = case_text("sweep-%d", getpid());
  SWEEP_MAKING(group, keel_group_join(live.device, name, 0, 1, TIMEOUT, PATIENCE, &made), "");
}

SWEEP_TEST(keel_group_world) { SWEEP_MAKING(group, keel_group_world(live.device, TIMEOUT, PATIENCE, &made), ""); }

/* This program has no MPI, so the best that a call can do is to get as far as looking for one. */

SWEEP_TEST(keel_group_adopt_mpi) {
  const void *communicator = NULL;
  keel_group *made = NULL;
  sweep_next_call(__func__, "");
  assert_status(keel_group_adopt_mpi(live.device, (const void *)&communicator, TIMEOUT, PATIENCE, &made),
                KEEL_UNAVAILABLE);
}

SWEEP_TEST(keel_group_adopt_mpi_fortran) {
  keel_group *made = NULL;
  sweep_next_call(__func__, "");
  assert_status(keel_group_adopt_mpi_fortran(live.device, 0, TIMEOUT, PATIENCE, &made), KEEL_UNAVAILABLE);
}

SWEEP_TEST(keel_group_split) { SWEEP_MAKING(group, keel_group_split(live.group, 3, -5, &made), ""); }

SWEEP_TEST(keel_group_split_by_machine) { SWEEP_MAKING(group, keel_group_split_by_machine(live.group, &made), ""); }

SWEEP_TEST(keel_group_rank) {
  int32_t rank = -1;
  SWEEP(keel_group_rank(live.group, &rank), "");
  assert_int_equal(rank, 0);
}

SWEEP_TEST(keel_group_size) {
  int32_t size = 0;
  SWEEP(keel_group_size(live.group, &size), "");
  assert_int_equal(size, 1);
}

SWEEP_TEST(keel_group_facts) { SWEEP_MAKING(facts, keel_group_facts(live.group, &made), ""); }

SWEEP_TEST(keel_group_barrier) {
  SWEEP(keel_group_barrier(live.group, NULL, NULL), "queue out_event");
  SWEEP_MAKING(event, keel_group_barrier(live.group, live.queue, &made), "out_event");
}

SWEEP_TEST(keel_group_abort) {
  SWEEP(keel_group_abort(live.group, "enough"), "reason");
  assert_fails(keel_group_barrier(live.group, NULL, NULL), KEEL_PEER_LOST, "rank 0 aborted: enough");
}
