/* Frozen by abi/check --record, without its comments. Do not edit. */
#ifndef KEEL_TRANSPORT_RANKS_H
#define KEEL_TRANSPORT_RANKS_H
#include <keel/transport.h>
KEEL_BEGIN_DECLS
#define KEEL_RANKS_TABLE "ranks"
#define KEEL_MAX_CHANNEL 32767
#define KEEL_ORIGIN_WORLD 0
#define KEEL_ORIGIN_MPI 1
#define KEEL_ORIGIN_MPI_FORTRAN 2
#define KEEL_FIT_NONE 0
#define KEEL_FIT_POSSIBLE 1
#define KEEL_FIT_LAUNCHER 2
#define KEEL_FIT_LOADED 3
#define KEEL_TEAM_ANY_THREAD 1U
typedef struct keel_team_info {
  int32_t rank;
  int32_t size;
  uint64_t flags;
} keel_team_info;
typedef struct keel_transport_ranks {
  size_t size;
  int32_t (*fit)(void);
  keel_status (*open)(int32_t origin, const void *handle, int64_t timeout_ns, void **out_team,
                      keel_team_info *out_info);
  void (*close)(void *team);
  keel_status (*send)(void *team, int32_t peer, int32_t channel, const void *data, int64_t bytes, void **out_request);
  keel_status (*receive)(void *team, int32_t peer, int32_t channel, void *data, int64_t capacity, void **out_request);
  keel_status (*test)(void *team, void *request, int32_t *out_finished);
  int32_t (*abandon)(void *team, void *request);
} keel_transport_ranks;
KEEL_END_DECLS
#endif
