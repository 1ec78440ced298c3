/* The toy driver, with the slot that the next version adds. It is linked with toy.c, whose entry point is renamed. */
#include <keel/driver.h>

#ifdef NEXT

const keel_driver *toy_entry(const keel_services *services);

static keel_status device_temperature(void *device, double *out_temperature) {
  *out_temperature = 36.6;
  return KEEL_OK;
}

const keel_driver *keel_driver_entry(const keel_services *services) {
  static keel_driver table;
  table = *toy_entry(services);
  table.needs_version = NEEDS_VERSION;
  table.device_temperature = device_temperature;
  return &table;
}

#endif
