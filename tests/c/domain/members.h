/* Other processes of a domain, which the case starts, and this one's view of the board. */
#ifndef TESTS_MEMBERS_H
#define TESTS_MEMBERS_H

#include <sys/types.h>

#include "../support/support.h"

#define DOMAIN "test"
#define A_MILLISECOND INT64_C(1000000)

const char *board_path(void);
keel_device *join(void);
/* The shared memory that the board's file names, or -1; and its address here, or NULL. */
int board_segment(void);
char *attach_board(int segment);

/* A process that joins with these settings and runs an operator again and again. It is killed when the case or its
 * scope ends. */
struct member {
  pid_t pid;
  atomic_long *commands; /* That it has done, in memory which it shares with the case. */
};
/* `setting` is "NAME=VALUE". A restless one also leaves and joins again all the time. */
struct member *start_member(const char *setting, bool restless);
void await_commands(const struct member *member, long more);
/* Returns once all of its threads have stopped. */
void stop_member(const struct member *member);

#endif
