/* How two ranks of bare UCX learn each other's addresses. */
#ifndef BENCH_LINK_MEETING_H
#define BENCH_LINK_MEETING_H

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <ucs/type/status.h>
#include <unistd.h>

static inline void check(ucs_status_t status) {
  if (status >= UCS_OK) return;
  fprintf(stderr, "UCX: %s\n", ucs_status_string(status));
  exit(EXIT_FAILURE);
}

/* Gives a socket to the other rank that uses this name. */
static inline int meet(int rank, const char *name) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%s", name);
  const int own = socket(AF_UNIX, SOCK_SEQPACKET, 0);
  if (own < 0) check(UCS_ERR_IO_ERROR);
  if (rank == 0) {
    if (bind(own, (struct sockaddr *)&address, sizeof address) != 0 || listen(own, 1) != 0) check(UCS_ERR_BUSY);
    return accept(own, NULL, NULL);
  }
  for (int tries = 0; connect(own, (struct sockaddr *)&address, sizeof address) != 0; ++tries) {
    if (tries == 3000) check(UCS_ERR_TIMED_OUT);
    usleep(10000);
  }
  return own;
}

static inline void exchange(int other, const void *own, size_t bytes, void *theirs, size_t room) {
  if (send(other, own, bytes, 0) < 0 || recv(other, theirs, room, 0) <= 0) check(UCS_ERR_IO_ERROR);
}

#endif
