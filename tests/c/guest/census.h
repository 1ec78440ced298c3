/* Counts what the process holds, to find what grows. */
#ifndef TESTS_CENSUS_H
#define TESTS_CENSUS_H

#include <stdint.h>

struct census {
  int64_t threads, descriptors, mappings, mapped_bytes, heap_bytes;
};

struct census take_census(void);
/* Gives the name and growth of each count that has grown, or "". */
const char *growth_since(struct census before);

/* After a few rounds to warm up. Under a sanitizer it does only five. */
void assert_no_growth_over(int rounds, void (*round)(void));

#endif
