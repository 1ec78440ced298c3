/* The linter also reads this where no MPI is installed. */
#if __has_include(<mpi.h>)
#include <mpi.h>
#include <stdlib.h>

#include "engine.h"

static int rank;
static MPI_Request requests[ENGINE_SLOTS];

int engine_open(char **arguments) {
  (void)arguments;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

void *engine_allocate(size_t bytes) { return aligned_alloc(4096, bytes); }

void engine_send(int slot, void *data, size_t bytes) {
  MPI_Isend(data, (int)bytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, &requests[slot]);
}

void engine_receive(int slot, void *data, size_t bytes) {
  MPI_Irecv(data, (int)bytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, &requests[slot]);
}

void engine_wait(int slot) { MPI_Wait(&requests[slot], MPI_STATUS_IGNORE); }

void engine_close(void) { MPI_Finalize(); }
#endif
