/* Makes a chosen call of the process fail, and counts what is held. Keel has no hooks: the program interposes. */
#ifndef TESTS_INJECTION_H
#define TESTS_INJECTION_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum resource { MEMORY, THREADS, DESCRIPTORS, DISK, DRIVER, RESOURCE_COUNT };
enum holding { BLOCKS, MAPPED_PAGES, SEGMENTS, DRIVER_OBJECTS, HOLDING_COUNT };

/* Counts a request, and says whether it is to fail. */
bool fault_is_due(enum resource resource);
void count_held(enum holding holding, int64_t change);
/* Between a call with 1 and one with -1, nothing fails on this thread. */
void spare_this_thread(int change);

#ifdef __cplusplus
}
#endif

#endif
