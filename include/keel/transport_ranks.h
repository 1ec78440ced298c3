/**
 * @file The optional table through which a transport carries a group's messages between machines.
 *
 * A team is a set of ranks that a launcher or the program has made, such as an MPI communicator. Keel owns the
 * collectives, splitting, timeouts and shared memory, and needs only messages. Those from one rank on one channel
 * arrive in order. No call but `open` waits for a peer. Different threads may use one team at once, on different
 * channels. A failing call returns the result of keel_services::fail.
 */
#ifndef KEEL_TRANSPORT_RANKS_H
#define KEEL_TRANSPORT_RANKS_H

#include <keel/transport.h>

KEEL_BEGIN_DECLS

/** The name that keel_transport::find_table is asked for. */
#define KEEL_RANKS_TABLE "ranks"

/** Channels are numbered from 0 up to this. It is fixed. */
#define KEEL_MAX_CHANNEL 32767

#define KEEL_ORIGIN_WORLD 0       /**< All that the launcher started. */
#define KEEL_ORIGIN_MPI 1         /**< `handle` points to an MPI_Comm. */
#define KEEL_ORIGIN_MPI_FORTRAN 2 /**< `handle` points to an int32_t. */

#define KEEL_FIT_NONE 0
#define KEEL_FIT_POSSIBLE 1 /**< It may work with this process's launcher. */
#define KEEL_FIT_LAUNCHER 2 /**< Its own launcher started this process. */
#define KEEL_FIT_LOADED 3   /**< The program has loaded its library. */

/** Keel's own threads may use the team. Without this, a call from a thread that may not is KEEL_INVALID_STATE. */
#define KEEL_TEAM_ANY_THREAD 1U

/** What `open` gives. It never grows. */
typedef struct keel_team_info {
  int32_t rank;
  int32_t size;
  uint64_t flags; /**< KEEL_TEAM_ANY_THREAD or 0. */
} keel_team_info;

/** It grows only at its end. */
typedef struct keel_transport_ranks {
  size_t size; /**< sizeof(keel_transport_ranks). */

  /** Gives a KEEL_FIT_ value, without loading or starting anything. Keel starts the transport that fits best. */
  int32_t (*fit)(void);
  /** Makes a team of its own with the ranks of `origin`, a KEEL_ORIGIN_ value. All of them call it. */
  keel_status (*open)(int32_t origin, const void *handle, int64_t timeout_ns, void **out_team,
                      keel_team_info *out_info);
  /** From any thread. No request is unfinished. */
  void (*close)(void *team);

  /** Starts to send at least one byte. The memory lasts until the request has finished. */
  keel_status (*send)(void *team, int32_t peer, int32_t channel, const void *data, int64_t bytes, void **out_request);
  /**
   * Starts to receive the next message, which has at most `capacity` bytes. With a NULL `data`, it is dropped whenever
   * it comes, and there is no request.
   */
  keel_status (*receive)(void *team, int32_t peer, int32_t channel, void *data, int64_t capacity, void **out_request);
  /**
   * Makes progress. Sets `*out_finished`, which starts as 0, if the request has finished. That ends it, as does any
   * failure but KEEL_INVALID_STATE.
   */
  keel_status (*test)(void *team, void *request, int32_t *out_finished);
  /** From any thread. Ends an unfinished request. Gives 0 if its memory may yet be touched, and Keel then leaves it. */
  int32_t (*abandon)(void *team, void *request);
} keel_transport_ranks;

KEEL_END_DECLS

#endif
