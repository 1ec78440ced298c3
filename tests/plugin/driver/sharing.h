/* Sharing through the runtime's handshake, as a driver for a real NPU would. */
#ifndef MOCK_SHARING_H
#define MOCK_SHARING_H

#include <keel/driver_sharing.h>

extern const keel_driver_sharing sharing_table;

#endif
