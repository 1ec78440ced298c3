/* Frozen by abi/check --record, without its comments. Do not edit. */
#ifndef KEEL_DRIVER_GROUP_H
#define KEEL_DRIVER_GROUP_H
#include <keel/driver_program.h>
KEEL_BEGIN_DECLS
#define KEEL_PATTERN_BARRIER 0
#define KEEL_PATTERN_BROADCAST 1
#define KEEL_PATTERN_ALL_GATHER 2
#define KEEL_PATTERN_ALL_REDUCE 3
#define KEEL_PATTERN_REDUCE_SCATTER 4
#define KEEL_PATTERN_ALL_TO_ALL 5
#define KEEL_REDUCE_SUM 0
#define KEEL_REDUCE_PROD 1
#define KEEL_REDUCE_MIN 2
#define KEEL_REDUCE_MAX 3
typedef struct keel_collective {
  size_t size;
  const char *description;
  int32_t pattern;
  int32_t reduction;
  keel_dtype dtype;
  int32_t root;
  int64_t count;
  const int64_t *part_offsets;
  const int64_t *part_counts;
  const int64_t *receive_counts;
} keel_collective;
typedef struct keel_driver_group {
  size_t size;
  int32_t rank;
  int32_t ranks;
  keel_status (*plan)(const struct keel_driver_group *group, const keel_collective *collective, void **out_exchange);
  void (*plan_destroy)(void *exchange);
  keel_status (*advance)(void *exchange, const void *source, void *target, const keel_launch_args *args,
                         int32_t *out_progress);
  keel_status (*check)(const struct keel_driver_group *group);
  void (*attach)(const struct keel_driver_group *group, void *state, void (*destroy)(void *state));
  void *(*attached)(const struct keel_driver_group *group);
} keel_driver_group;
KEEL_END_DECLS
#endif
