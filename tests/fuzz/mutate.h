/* Seeded damage to a model file. */
#ifndef TESTS_MUTATE_H
#define TESTS_MUTATE_H

#include <stddef.h>

struct bytes {
  char *data;
  size_t size;
};

/* Gives a damaged copy in a block of just its size, so that a sanitizer sees any read past it. `other` lends words. */
struct bytes mutate(struct bytes file, struct bytes other);

#endif
