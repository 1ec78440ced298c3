#include "profiler.h"

#include <stdio.h>
#include <string.h>

#include "vendor.h"

static void note(struct device *device, const char *what, const char *text) {
  pthread_mutex_lock(&device->log_mutex);
  const size_t used = strlen(device->log);
  snprintf(device->log + used, sizeof device->log - used, "%s%s;", what, text);
  pthread_mutex_unlock(&device->log_mutex);
}

static keel_status features(void *opened, keel_fact_fn add, void *sink) {
  struct device *device = opened;
  pthread_mutex_lock(&device->log_mutex);
  add(sink, &(keel_attr){.name = "log", .kind = KEEL_ATTR_TEXT, .text = device->log});
  pthread_mutex_unlock(&device->log_mutex);
  return KEEL_OK;
}

static void fence_times(void *device, void *fence, keel_time_fn report, void *sink) {
  const mockrt_span *spans = NULL;
  size_t count = 0;
  if (CALL(device, fence_spans, fence, &spans, &count) != KEEL_OK || count == 0) return;
  report(sink, KEEL_WHOLE_LAUNCH, spans[0].start_ns, spans[count - 1].end_ns, 1);
  for (size_t i = 0; i < count; ++i) report(sink, spans[i].tag, spans[i].start_ns, spans[i].end_ns, 1);
}

static void mark(void *device, void *stream, int32_t kind, const char *text) {
  const char *const kinds[][3] = {{"mark ", "begin ", "end"}, {"stream mark ", "stream begin ", "stream end"}};
  note(device, kinds[stream != NULL][kind], text);
}

static keel_status warm_up(void *device) {
  note(device, "warm up", "");
  return KEEL_OK;
}

static keel_status start(void *device) {
  note(device, "start", "");
  return KEEL_OK;
}

static void stop(void *device) { note(device, "stop", ""); }

const keel_driver_profiler profiler_table = {
    .size = sizeof profiler_table,
    .flags = KEEL_PROFILER_NODE_TIMES | KEEL_PROFILER_VENDOR,
    .features = features,
    .fence_times = fence_times,
    .mark = mark,
    .warm_up = warm_up,
    .start = start,
    .stop = stop,
};
