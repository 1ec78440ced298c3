/* A pretend vendor's profiler. It notes each call in the feature `log`, for tests to read. */
#ifndef MOCK_PROFILER_H
#define MOCK_PROFILER_H

#include <keel/driver_profiler.h>

extern const keel_driver_profiler profiler_table;

#endif
