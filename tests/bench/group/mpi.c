/* The linter also reads this where no MPI is installed. */
#if __has_include(<mpi.h>)
#include <mpi.h>

#include "engine.h"

static const struct call *call;
static int counts[MOST_RANKS], offsets[MOST_RANKS];

void engine_open(int *out_rank, int *out_size) {
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, out_rank);
  MPI_Comm_size(MPI_COMM_WORLD, out_size);
}

float *engine_allocate_symmetric(size_t count) {
  (void)count;
  return NULL;
}

void engine_prepare(const struct call *next) {
  call = next;
  for (int rank = 0; rank < MOST_RANKS; ++rank) {
    counts[rank] = (int)call->counts[rank];
    offsets[rank] = (int)call->offsets[rank];
  }
}

void engine_run(int root) {
  const float *source = call->source;
  float *target = call->target;
  switch (call->collective) {
    case BARRIER:
      MPI_Barrier(MPI_COMM_WORLD);
      break;
    case ALL_REDUCE:
      MPI_Allreduce(source, target, (int)call->source_count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
      break;
    case ALL_GATHER:
      MPI_Allgather(source, counts[0], MPI_FLOAT, target, counts[0], MPI_FLOAT, MPI_COMM_WORLD);
      break;
    case BROADCAST:
      MPI_Bcast(target, (int)call->target_count, MPI_FLOAT, root, MPI_COMM_WORLD);
      break;
    case REDUCE_SCATTER:
      MPI_Reduce_scatter_block(source, target, counts[0], MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
      break;
    case REDUCE_SCATTER_V:
      MPI_Reduce_scatter(source, target, counts, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
      break;
    case ALL_TO_ALL:
      MPI_Alltoall(source, counts[0], MPI_FLOAT, target, counts[0], MPI_FLOAT, MPI_COMM_WORLD);
      break;
    case ALL_TO_ALL_V:
      MPI_Alltoallv(source, counts, offsets, MPI_FLOAT, target, counts, offsets, MPI_FLOAT, MPI_COMM_WORLD);
      break;
  }
}

double engine_maximum(double own) {
  MPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return own;
}

void engine_close(void) { MPI_Finalize(); }
#endif
