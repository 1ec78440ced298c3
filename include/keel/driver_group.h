/**
 * @file What Keel offers a driver whose program has collectives: the same collectives, on host memory.
 *
 * The host driver runs its tensors through them. Another driver may stage its own, or use them to set up a vendor's
 * library and to have the ranks check, with a barrier, that they are about to make the same call.
 *
 * Keel sees to it that one queue at a time runs a group's commands, and fails the group if one does not finish.
 */
#ifndef KEEL_DRIVER_GROUP_H
#define KEEL_DRIVER_GROUP_H

#include <keel/driver_program.h>

KEEL_BEGIN_DECLS

#define KEEL_PATTERN_BARRIER 0
#define KEEL_PATTERN_BROADCAST 1      /**< The root's `count` elements. Only the root reads its source. */
#define KEEL_PATTERN_ALL_GATHER 2     /**< Each rank's `count` elements, end to end. */
#define KEEL_PATTERN_ALL_REDUCE 3     /**< Every rank's `count` elements, combined. */
#define KEEL_PATTERN_REDUCE_SCATTER 4 /**< The part that every rank has for this one, combined. */
#define KEEL_PATTERN_ALL_TO_ALL 5     /**< The part that each rank has for this one, end to end. */

#define KEEL_REDUCE_SUM 0
#define KEEL_REDUCE_PROD 1
#define KEEL_REDUCE_MIN 2
#define KEEL_REDUCE_MAX 3

/** One collective. Counts and offsets are in elements, and each array has one entry for each rank. It may grow. */
typedef struct keel_collective {
  size_t size; /**< sizeof(keel_collective). */
  /** Ranks whose texts differ fail, with both in the message. Keel compares the other fields itself. */
  const char *description;
  int32_t pattern;   /**< KEEL_PATTERN_... */
  int32_t reduction; /**< KEEL_REDUCE_... */
  keel_dtype dtype;
  int32_t root;
  int64_t count;
  /** For the last two patterns: where each rank's part is in the source. With NULL, each has `count`, end to end. */
  const int64_t *part_offsets;
  const int64_t *part_counts;
  const int64_t *receive_counts; /**< For the last pattern, if it has the other two. */
} keel_collective;

/** It lasts as long as the program, is the same for all programs of one group, and may grow at its end. */
typedef struct keel_driver_group {
  size_t size; /**< sizeof(keel_driver_group) in the running library. */
  int32_t rank;
  int32_t ranks;

  /** Readies a collective for any number of runs, and copies what it needs. It does not involve the other ranks. */
  keel_status (*plan)(const struct keel_driver_group *group, const keel_collective *collective, void **out_exchange);
  void (*plan_destroy)(void *exchange);

  /**
   * For use inside a launch. Starts or continues an exchange: call it with the same memory until `*out_progress` is
   * KEEL_LAUNCH_DONE, before starting another. A failure has its message set, so return it as it is.
   *
   * With the launch's `args` it waits briefly for other ranks, and heeds `yield` and `deadline_ns`. The launch must
   * then end with any other progress; after KEEL_LAUNCH_BLOCKED, Keel itself launches it again. With NULL it does what
   * it can at once, and gives KEEL_LAUNCH_YIELDED if more remains.
   *
   * Both tensors are dense and aligned to their type. They may overlap, which costs a copy unless they are the very
   * same, or one is this rank's part of the other.
   */
  keel_status (*advance)(void *exchange, const void *source, void *target, const keel_launch_args *args,
                         int32_t *out_progress);

  /** Gives the group's failure, if it has one or a rank has died. Ask now and then while a vendor's library waits. */
  keel_status (*check)(const struct keel_driver_group *group);

  /**
   * For use inside a launch. Keeps the driver's own state for the group, such as a communicator. `destroy(state)` is
   * called once the group's programs are gone, and before the device closes.
   */
  void (*attach)(const struct keel_driver_group *group, void *state, void (*destroy)(void *state));
  /** Gives that state, or NULL. */
  void *(*attached)(const struct keel_driver_group *group);
} keel_driver_group;

KEEL_END_DECLS

#endif
