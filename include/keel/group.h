/**
 * @file Groups: ranks that work together, each usually a process.
 *
 * Collectives are operators. keel_op_create() and keel_graph_compile() take the group as `group`, of kind
 * KEEL_ATTR_HANDLE. Every rank runs the same collectives, and makes the calls that are marked collective here, in the
 * same order. So a group serves one queue or direct call at a time, and gives another KEEL_INVALID_STATE until those
 * commands have ended. Split it for more.
 *
 * A collective that does not finish fails the group for good, on every rank, with the first cause:
 *  - KEEL_INVALID_ARGUMENT: ranks disagree on the operator, its attributes, a type or a count;
 *  - KEEL_PEER_LOST: a rank died, aborted, gave a collective up, or did not come within the group's `timeout_ns`;
 *  - KEEL_PEER_CLOSED: a rank has released the group.
 */
#ifndef KEEL_GROUP_H
#define KEEL_GROUP_H

#include <keel/attr.h>

KEEL_BEGIN_DECLS

/** The most ranks in a group. */
#define KEEL_MAX_GROUP_SIZE 1024
/** The most of them on one machine. */
#define KEEL_MAX_MACHINE_RANKS 256
/** The most bytes in a group's name. */
#define KEEL_MAX_GROUP_NAME 64

/** As the `color` of keel_group_split(): this rank joins no part. */
#define KEEL_NO_COLOR (-1)

/**
 * Waits until ranks 0 to `size` - 1 of this user have all come to `name` on this machine. The name is then free again.
 *
 * The group's tensors and operators are on `device`'s processor. Every way of making a group takes the option
 * `timeout_ns` (int, default ten minutes, or KEEL_FOREVER): how long a collective waits without hearing from a rank.
 *
 * @retval KEEL_TIMEOUT           The message names the ranks that did not come. The call may be repeated.
 * @retval KEEL_INVALID_ARGUMENT  Another process has come with this rank, or with another size.
 * @since 1.0
 */
KEEL_API keel_status keel_group_join(keel_device *device, const char *name, int32_t rank, int32_t size,
                                     const keel_attr *options, size_t option_count, int64_t timeout_ns,
                                     keel_group **out_group) KEEL_NOEXCEPT;

/**
 * Makes a new group of all the processes that `keel run -n`, `mpirun` or `srun` started, or else of this one alone.
 * Collective.
 *
 * Under an MPI launcher this initialises MPI unless the program has, and then finalises it at exit.
 *
 * @retval KEEL_UNAVAILABLE  No transport works with this launcher's MPI.
 * @since 1.0
 */
KEEL_API keel_status keel_group_world(keel_device *device, const keel_attr *options, size_t option_count,
                                      int64_t timeout_ns, keel_group **out_group) KEEL_NOEXCEPT;

/**
 * Makes a group with the ranks of an MPI communicator. `communicator` points to an `MPI_Comm`. Collective.
 *
 * Keel works on a duplicate, and neither initialises nor finalises MPI. On one machine it makes no MPI call afterwards.
 * Across machines it needs MPI_THREAD_MULTIPLE for queues, and release the group before MPI_Finalize().
 *
 * @retval KEEL_INVALID_STATE  MPI is not initialised, or may not be called from this thread.
 * @retval KEEL_UNAVAILABLE    No transport works with this program's MPI.
 * @since 1.0
 */
KEEL_API keel_status keel_group_adopt_mpi(keel_device *device, const void *communicator, const keel_attr *options,
                                          size_t option_count, int64_t timeout_ns,
                                          keel_group **out_group) KEEL_NOEXCEPT;

/** The same for a Fortran handle: the integer of `use mpi`, or `MPI_VAL` of `use mpi_f08`. @since 1.0 */
KEEL_API keel_status keel_group_adopt_mpi_fortran(keel_device *device, int32_t communicator, const keel_attr *options,
                                                  size_t option_count, int64_t timeout_ns,
                                                  keel_group **out_group) KEEL_NOEXCEPT;

/**
 * Makes a group of the ranks that give the same `color`, ordered by `key` and then by rank. Collective.
 *
 * `color` is 0 or more, or KEEL_NO_COLOR, for which `*out_group` is NULL. The part has this group's device and options.
 * From then on neither depends on the other, and they fail separately.
 * @since 1.0
 */
KEEL_API keel_status keel_group_split(keel_group *group, int32_t color, int32_t key,
                                      keel_group **out_group) KEEL_NOEXCEPT;

/** Makes a group of the ranks that share this one's machine, in order. Collective. @since 1.0 */
KEEL_API keel_status keel_group_split_by_machine(keel_group *group, keel_group **out_group) KEEL_NOEXCEPT;

/** Gives this rank, from 0. @since 1.0 */
KEEL_API keel_status keel_group_rank(keel_group *group, int32_t *out_rank) KEEL_NOEXCEPT;

/** Gives the number of ranks. @since 1.0 */
KEEL_API keel_status keel_group_size(keel_group *group, int32_t *out_size) KEEL_NOEXCEPT;

/**
 * Describes the group: `rank`, `size`, `device`, `timeout_ns`, `machines` (how many), `machine` (this rank's, from 0),
 * `machine_rank` and `machine_size` (among the ranks there), `transport` (the one between machines, or empty),
 * `failed` (int) and `failure` (its message).
 * @since 1.0
 */
KEEL_API keel_status keel_group_facts(keel_group *group, keel_facts **out_facts) KEEL_NOEXCEPT;

/** Runs the operator `barrier`, as keel_op_run() does. Collective. @since 1.0 */
KEEL_API keel_status keel_group_barrier(keel_group *group, keel_queue *queue, keel_event **out_event) KEEL_NOEXCEPT;

/**
 * Fails the group on every rank, which ends its waits. `reason` goes into their messages, and may be NULL.
 * @since 1.0
 */
KEEL_API keel_status keel_group_abort(keel_group *group, const char *reason) KEEL_NOEXCEPT;

/** Adds a reference. @since 1.0 */
KEEL_API keel_status keel_group_retain(keel_group *group) KEEL_NOEXCEPT;

/** Drops a reference. Operators hold one too, and with the last this rank leaves. It waits for nobody. @since 1.0 */
KEEL_API keel_status keel_group_release(keel_group *group) KEEL_NOEXCEPT;

KEEL_END_DECLS

#endif
