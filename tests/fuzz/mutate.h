/* Seeded damage to a model file. */
#ifndef TESTS_MUTATE_H
#define TESTS_MUTATE_H

#include <stddef.h>
#include <stdint.h>

struct bytes {
  char *data;
  size_t size;
};

void seed_random(uint64_t seed);
/* From 0 to `limit` - 1. */
uint64_t below(uint64_t limit);

/* Gives a damaged copy in a block of just its size, so that a sanitizer sees any read past it. `other` lends words. */
struct bytes mutate(struct bytes file, struct bytes other);

#endif
