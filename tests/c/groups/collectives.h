/* What the cases of collectives share. */
#ifndef TESTS_COLLECTIVES_H
#define TESTS_COLLECTIVES_H

#include "ranks.h"

keel_attr group_attr(keel_group *group);
/* An operator of `me.group`. Follow the name with any other attributes. */
#define COLLECTIVE(name, ...) new_op(me.device, name, ATTRS(group_attr(me.group), __VA_ARGS__))

/* Whole numbers, which differ by rank and position, so that every sum is exact and a part out of place shows. */
float value_of(int32_t rank, int64_t index);
float sum_of(int32_t ranks, int64_t index);
keel_tensor *own_values(int32_t rank, int64_t count);
float *floats_in(keel_tensor *tensor);

/* Sums `count` values over the group with a direct call, and checks any result that it gives. */
keel_status try_sum(keel_group *group, int64_t count);

#endif
