/* What a round has of the program that runs it. */
#ifndef TESTS_ROUNDS_H
#define TESTS_ROUNDS_H

#include <keel/base.h>

KEEL_BEGIN_DECLS

/* From 0 to `limit` - 1. The sequence depends only on the round's number. */
uint64_t below(uint64_t limit);
/* Counts towards each of the target's depths that `outcome` contains. */
void reach(const char *outcome);

KEEL_END_DECLS

#endif
