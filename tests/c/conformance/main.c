/*
 * Usage: conformance-suite [DEVICE [OPTION=VALUE]...]
 *
 * The device defaults to the setting KEEL_TEST_DEVICE, and then to the host. A case that needs an operator which the
 * driver lacks is skipped as "unsupported", with the driver's reason.
 */
#include "conformance.h"

keel_device *device;
keel_queue *queue;

static const char *device_name = "host";
static keel_attr options[KEEL_MAX_ATTRS];
static size_t option_count;

keel_device *open_unowned_context(void) {
  keel_device *context = NULL;
  assert_ok(keel_device_open(device_name, options, option_count, &context));
  return context;
}

keel_device *open_context(void) { return open_device(device_name, options, option_count); }

static void set_up(void) {
  device = open_context();
  queue = new_queue(device, NONE);
}

static bool add_option(char *argument) {
  char *value = strchr(argument, '=');
  if (!value || option_count == COUNT(options)) return false;
  *value++ = '\0';
  char *end = NULL;
  const int64_t number = strtoll(value, &end, 10);
  options[option_count++] = *value && !*end ? int_attr(argument, number) : text_attr(argument, value);
  return true;
}

int main(int argc, char **argv) {
  const char *named = argc > 1 ? argv[1] : getenv("KEEL_TEST_DEVICE");
  if (named) device_name = named;
  for (int i = 2; i < argc; ++i) {
    if (add_option(argv[i])) continue;
    fprintf(stderr, "usage: %s [DEVICE [OPTION=VALUE]...]\n", argv[0]);
    return EXIT_FAILURE;
  }
  setenv("KEEL_PLUGIN_PATH", PLUGIN_FOLDER, false);
  return run_cases(set_up);
}
