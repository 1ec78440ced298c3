/*
 * The mock with something odd about its table. Copy the built file to keel-driver-NAME.so, and NAME says what:
 * null_table, too_new, too_short, without_N (the slot at byte N is NULL), longer, shorter, plain or hardware.
 */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "driver/context.h"
#include "driver/program.h"
#include "driver/table.h"

static struct {
  keel_driver known;
  void (*later_slots[4])(void);
} table;

static const void *never_find_table(const char *name) {
  (void)name;
  abort();
}

/* A driver without contexts is handed its device instead. */
static keel_status prepare_on_device(void *device, const keel_prepare_args *args, void **out_program) {
  return prepare(&(struct context){.device = device}, args, out_program);
}

static const char *own_name(void) {
  Dl_info info;
  const char *prefix = dladdr(&table, &info) ? strstr(strrchr(info.dli_fname, '/'), "keel-driver-") : NULL;
  return prefix ? prefix + strlen("keel-driver-") : "";
}

static bool is_named(const char *name) { return strncmp(own_name(), name, strlen(name)) == 0; }

const keel_driver *keel_driver_entry(const keel_services *services) {
  keel_driver *driver = &table.known;
  *driver = *mock_table(services);
  if (is_named("null_table")) return NULL;
  if (is_named("too_new")) driver->needs_version = KEEL_MAKE_VERSION(1, 999, 0);
  if (is_named("too_short")) driver->size = offsetof(keel_driver, launch);
  if (is_named("without_")) {
    memset((char *)driver + strtol(own_name() + strlen("without_"), NULL, 10), 0, sizeof driver->launch);
  }
  if (is_named("longer")) {
    driver->size = sizeof table;
    for (size_t i = 0; i < sizeof table.later_slots / sizeof table.later_slots[0]; ++i) table.later_slots[i] = abort;
  }
  if (is_named("shorter")) {
    driver->size = offsetof(keel_driver, find_table);
    driver->find_table = never_find_table;
  }
  if (is_named("plain")) {
    driver->context_open = NULL;
    driver->context_close = NULL;
    driver->context_facts = NULL;
    driver->prepare = prepare_on_device;
  }
  if (is_named("hardware")) driver->flags |= KEEL_DRIVER_RUN_ON_HARDWARE;
  return driver;
}
