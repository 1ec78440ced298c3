#include "table.h"

#include <stdlib.h>
#include <string.h>

#include "context.h"
#include "profiler.h"
#include "program.h"
#include "sharing.h"

static keel_status device_count(int32_t *out_count) {
  const keel_status status = load_vendor();
  if (!status) *out_count = vendor.mockrt_device_count();
  return status;
}

static keel_status device_open(int32_t index, void **out_device) {
  struct device *device = malloc(sizeof *device);
  if (!device) return refuse(KEEL_OUT_OF_MEMORY, "cannot allocate a device");
  *device = (struct device){.index = index, .log_mutex = PTHREAD_MUTEX_INITIALIZER};
  const keel_status status = CALL(device, peer_listen, wake_keel, NULL);
  if (status) {
    free(device);
  } else {
    *out_device = device;
  }
  return status;
}

static void device_close(void *device) { free(device); }

static keel_status allocate(void *device, int64_t bytes, void **out_memory) {
  return CALL(device, malloc, out_memory, bytes);
}

static void deallocate(void *device, void *memory, int64_t bytes) {
  (void)bytes;
  CALL(device, free, memory);
}

static keel_status stream_create(void *device, int32_t priority, void **out_stream) {
  (void)priority;
  mockrt_stream *stream = NULL;
  const keel_status status = CALL(device, stream_create, &stream);
  *out_stream = stream;
  return status;
}

static void stream_destroy(void *device, void *stream) { CALL(device, stream_destroy, stream); }

static keel_status upload(void *device, void *stream, const keel_buffer *target, const keel_layout *layout,
                          const void *source) {
  const mockrt_tensor tensor = to_tensor(layout, *target);
  return CALL(device, upload, stream, &tensor, source);
}

static keel_status download(void *device, void *stream, void *target, const keel_buffer *source,
                            const keel_layout *layout) {
  const mockrt_tensor tensor = to_tensor(layout, *source);
  return CALL(device, download, stream, target, &tensor);
}

static keel_status fence_record(void *device, void *stream, void **out_fence) {
  mockrt_fence *fence = NULL;
  const keel_status status = CALL(device, fence_record, stream, &fence);
  *out_fence = fence;
  return status;
}

static keel_status fence_wait(void *device, void *fence, int64_t timeout_ns) {
  return CALL(device, fence_wait_v2, fence, timeout_ns);
}

static void fence_destroy(void *device, void *fence) { CALL(device, fence_destroy, fence); }

static const void *find_table(const char *name) {
  if (strcmp(name, KEEL_SHARING_TABLE) == 0) return &sharing_table;
  return strcmp(name, KEEL_PROFILER_TABLE) == 0 ? &profiler_table : NULL;
}

const keel_driver *mock_table(const keel_services *keel) {
  static const keel_driver table = {
      .size = sizeof table,
      .needs_version = KEEL_MAKE_VERSION(1, 0, 0),
      .description = "A test double: a pretend NPU that runs a few operators, slowly, on the CPU",
      .device_count = device_count,
      .device_open = device_open,
      .device_close = device_close,
      .context_open = context_open,
      .context_close = context_close,
      .context_facts = context_facts,
      .allocate = allocate,
      .deallocate = deallocate,
      .stream_create = stream_create,
      .stream_destroy = stream_destroy,
      .upload = upload,
      .download = download,
      .fence_record = fence_record,
      .fence_wait = fence_wait,
      .fence_destroy = fence_destroy,
      .supports = supports,
      .prepare = prepare,
      .program_destroy = program_destroy,
      .plan = plan,
      .plan_destroy = plan_destroy,
      .launch = launch,
      .find_table = find_table,
  };
  serve(keel);
  return &table;
}
