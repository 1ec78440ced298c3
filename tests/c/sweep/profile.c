/* The sweep's cases for statistics and traces. */
#include "sweep.h"

#define SWEEP_FACTS(call)    \
  do {                       \
    keel_facts *made = NULL; \
    SWEEP(call, "");         \
    keep_facts(made);        \
  } while (0)

SWEEP_TEST(keel_statistics) { SWEEP_FACTS(keel_statistics(&made)); }

SWEEP_TEST(keel_statistics_reset) { assert_ok(keel_statistics_reset()); }

SWEEP_TEST(keel_trace_create) {
  keel_trace *made = NULL;
  SWEEP(keel_trace_create(ATTRS(int_attr("capacity", 65536)), &made), "");
  keep_trace(made);
}

SWEEP_TEST(keel_trace_load) {
  keel_trace *made = NULL;
  SWEEP(keel_trace_load(temporary_folder(), &made), "");
  keep_trace(made);
}

SWEEP_TEST(keel_trace_warm_up) { SWEEP(keel_trace_warm_up(live.trace), ""); }

SWEEP_TEST(keel_trace_start) { SWEEP(keel_trace_start(live.trace), ""); }

SWEEP_TEST(keel_trace_stop) { SWEEP(keel_trace_stop(live.trace), ""); }

SWEEP_TEST(keel_trace_facts) { SWEEP_FACTS(keel_trace_facts(live.trace, &made)); }

SWEEP_TEST(keel_trace_write) {
  SWEEP(keel_trace_write(live.trace, case_text("%s/trace.json", temporary_folder())), "");
}

SWEEP_TEST(keel_mark) { SWEEP(keel_mark("here"), ""); }

SWEEP_TEST(keel_range_begin) { SWEEP(keel_range_begin("here"), ""); }

SWEEP_TEST(keel_range_end) { assert_ok(keel_range_end()); }

SWEEP_TEST(keel_queue_mark) { SWEEP(keel_queue_mark(live.queue, "here"), ""); }

SWEEP_TEST(keel_queue_range_begin) { SWEEP(keel_queue_range_begin(live.queue, "here"), ""); }

SWEEP_TEST(keel_queue_range_end) { SWEEP(keel_queue_range_end(live.queue), ""); }

SWEEP_TEST(keel_device_profiler_features) { SWEEP_FACTS(keel_device_profiler_features(live.device, &made)); }

static void ignore_device(void *user, const char *name, int32_t opened) { (void)user, (void)name, (void)opened; }

SWEEP_TEST(keel_device_subscribe) {
  SWEEP_MAKING(subscription, keel_device_subscribe(ignore_device, &live, &made), "user");
}
