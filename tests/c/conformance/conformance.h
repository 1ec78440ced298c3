/* What every driver must do. These cases know nothing of the device but what its facts say. */
#ifndef TESTS_CONFORMANCE_H
#define TESTS_CONFORMANCE_H

#include "../support/support.h"

/* Opened afresh for each case: a context on the device under test, and a queue of it. */
extern keel_device *device;
extern keel_queue *queue;

/* Opens one more context like `device`, which is neither closed nor released when the case ends. */
keel_device *open_unowned_context(void);
/* Opens one more context like `device`. */
keel_device *open_context(void);

#endif
