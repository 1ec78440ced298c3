/* keel-driver-mock.so, a test double with the devices mock:0 and mock:1. driver/context.h lists its options. */
#include "driver/table.h"

const keel_driver *keel_driver_entry(const keel_services *services) { return mock_table(services); }
