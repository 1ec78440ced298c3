/* Frozen by abi/check --record, without its comments. Do not edit. */
#ifndef KEEL_GROUP_H
#define KEEL_GROUP_H
#include <keel/attr.h>
KEEL_BEGIN_DECLS
#define KEEL_MAX_GROUP_SIZE 1024
#define KEEL_MAX_MACHINE_RANKS 256
#define KEEL_MAX_GROUP_NAME 64
#define KEEL_NO_COLOR (-1)
KEEL_API keel_status keel_group_join(keel_device *device, const char *name, int32_t rank, int32_t size,
                                     const keel_attr *options, size_t option_count, int64_t timeout_ns,
                                     keel_group **out_group) KEEL_NOEXCEPT;
KEEL_API keel_status keel_group_world(keel_device *device, const keel_attr *options, size_t option_count,
                                      int64_t timeout_ns, keel_group **out_group) KEEL_NOEXCEPT;
KEEL_API keel_status keel_group_adopt_mpi(keel_device *device, const void *communicator, const keel_attr *options,
                                          size_t option_count, int64_t timeout_ns,
                                          keel_group **out_group) KEEL_NOEXCEPT;
KEEL_API keel_status keel_group_adopt_mpi_fortran(keel_device *device, int32_t communicator, const keel_attr *options,
                                                  size_t option_count, int64_t timeout_ns,
                                                  keel_group **out_group) KEEL_NOEXCEPT;
KEEL_API keel_status keel_group_split(keel_group *group, int32_t color, int32_t key,
                                      keel_group **out_group) KEEL_NOEXCEPT;
KEEL_API keel_status keel_group_split_by_machine(keel_group *group, keel_group **out_group) KEEL_NOEXCEPT;
KEEL_API keel_status keel_group_rank(keel_group *group, int32_t *out_rank) KEEL_NOEXCEPT;
KEEL_API keel_status keel_group_size(keel_group *group, int32_t *out_size) KEEL_NOEXCEPT;
KEEL_API keel_status keel_group_facts(keel_group *group, keel_facts **out_facts) KEEL_NOEXCEPT;
KEEL_API keel_status keel_group_barrier(keel_group *group, keel_queue *queue, keel_event **out_event) KEEL_NOEXCEPT;
KEEL_API keel_status keel_group_abort(keel_group *group, const char *reason) KEEL_NOEXCEPT;
KEEL_API keel_status keel_group_retain(keel_group *group) KEEL_NOEXCEPT;
KEEL_API keel_status keel_group_release(keel_group *group) KEEL_NOEXCEPT;
KEEL_END_DECLS
#endif
