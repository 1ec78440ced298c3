/* Cases that run in several forked processes, each of which may assert. */
#ifndef TESTS_RANKS_H
#define TESTS_RANKS_H

#include "../sharing/peer.h"

/* In a rank. The device is the host, with one thread. */
extern struct member {
  keel_device *device;
  keel_group *group;
  int32_t rank, size;
  const char *name; /* That of the group, which no other case has. */
} me;

/* Defines a case whose body every rank of a new group runs. Its last step is usually barrier(). */
#define RANKS_TEST(name, size)                    \
  static void name##_in_rank(void);               \
  TEST(name) { run_ranks(size, name##_in_rank); } \
  static void name##_in_rank(void)

/* Each rank must end with no more threads, descriptors or shared memory than it began with. */
void run_ranks(int32_t size, void (*body)(void));
/* The same, but `me.group` is NULL. */
void run_processes(int32_t size, void (*body)(void));

keel_group *join_group(keel_device *device, const char *name, int32_t rank, int32_t size, const keel_attr *options,
                       size_t count);
void barrier(void);

/* These order the ranks without Keel. Stages count up from 1. */
void reach_stage(int stage);
bool has_reached_stage(int32_t rank, int stage);
void await_stage(int32_t rank, int stage);

/* Ends this rank by SIGKILL, which does not fail the case. */
_Noreturn void die(void);
/* By now_ns(), or 0. */
int64_t death_time(int32_t rank);

#endif
