/* What the files of the sharing suite have in common. */
#ifndef TESTS_SHARING_H
#define TESTS_SHARING_H

#include "peer.h"

/* Opened afresh for each case. */
extern keel_device *host;

/* The event of a command in a suspended queue of its own. */
keel_event *unfinished_event(void);

#endif
