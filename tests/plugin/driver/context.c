#include "context.h"

#include <stdlib.h>
#include <string.h>

static int64_t *find_option(struct context *context, const char *name) {
  const struct {
    const char *name;
    int64_t *value;
  } options[] = {
      {"slice", &context->habits.slice},
      {"block", &context->habits.block},
      {"await_peer", &context->habits.await_peer},
      {"fail_allocation", &context->faults[MOCKRT_FAULT_MALLOC]},
      {"fail_stream", &context->faults[MOCKRT_FAULT_STREAM_CREATE]},
      {"fail_launch", &context->faults[MOCKRT_FAULT_LAUNCH]},
      {"fail_fence_record", &context->faults[MOCKRT_FAULT_FENCE_RECORD]},
      {"fail_fence", &context->faults[MOCKRT_FAULT_FENCE]},
  };
  for (size_t i = 0; i < sizeof options / sizeof options[0]; ++i) {
    if (strcmp(options[i].name, name) == 0) return options[i].value;
  }
  return NULL;
}

static void arm_faults(const struct context *context, bool armed) {
  for (int fault = 0; fault < MOCKRT_FAULT_COUNT; ++fault) {
    if (context->faults[fault]) CALL(context->device, inject, fault, armed ? context->faults[fault] : 0);
  }
}

keel_status context_open(void *device, const keel_attr *options, size_t option_count, void **out_context,
                         int32_t *out_width, int32_t *out_capacity) {
  struct context parsed = {.device = device};
  for (size_t i = 0; i < option_count; ++i) {
    int64_t *value = find_option(&parsed, options[i].name);
    if (!value) return refuse(KEEL_INVALID_ARGUMENT, "options: the mock has no option '%s'", options[i].name);
    if (options[i].kind != KEEL_ATTR_INT || options[i].integer < 0) {
      return refuse(KEEL_INVALID_ARGUMENT, "options: '%s' must be an int of 0 or more", options[i].name);
    }
    *value = options[i].integer;
  }
  struct context *context = malloc(sizeof *context);
  if (!context) return refuse(KEEL_OUT_OF_MEMORY, "cannot allocate a context");
  *context = parsed;
  arm_faults(context, true);
  *out_context = context;
  *out_width = *out_capacity = 1;
  return KEEL_OK;
}

void context_close(void *context) {
  arm_faults(context, false);
  free(context);
}

keel_status context_facts(void *context, keel_fact_fn add, void *sink) {
  const char *chip = vendor.mockrt_chip_name ? vendor.mockrt_chip_name() : "unknown";
  add(sink, &(keel_attr){.name = "chip", .kind = KEEL_ATTR_TEXT, .text = chip});
  if (!vendor.mockrt_get_usage) return KEEL_OK;

  mockrt_usage usage;
  const keel_status status = CALL(((struct context *)context)->device, get_usage, &usage);
  if (!status) add(sink, &(keel_attr){.name = "memory_used", .kind = KEEL_ATTR_INT, .integer = usage.bytes});
  return status;
}
