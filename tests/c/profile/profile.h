/* What the profiler's cases share. A real trace viewer's reader checks the files, in tests/python/traces. */
#ifndef TESTS_PROFILE_H
#define TESTS_PROFILE_H

#include "../support/support.h"

/* Runs a graph on the queue, and keeps it suspended part-way for A_MOMENT at least. */
void interrupt_a_graph(keel_device *host, keel_queue *queue);

#endif
