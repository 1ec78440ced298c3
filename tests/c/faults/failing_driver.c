/* keel-driver-failing.so: the mock, with each call able to fail and each object counted. */
#include <stdatomic.h>
#include <string.h>

#include "../../plugin/driver/sharing.h"
#include "../../plugin/driver/table.h"
#include "injection.h"

static const keel_services *keel;
static const keel_driver *mock;
static const keel_driver_sharing *const sharing = &sharing_table;
static keel_driver_sharing failing_sharing;

static keel_status injected(void) { return keel->fail(KEEL_DEVICE_ERROR, "an injected fault"); }

/* The mock's own use of the system is not under test. */
#define SPARED(call)    \
  spare_this_thread(1); \
  call;                 \
  spare_this_thread(-1)

#define FALLIBLE(table, slot, made, parameters, arguments)      \
  static keel_status failing_##table##_##slot parameters {      \
    if (fault_is_due(DRIVER)) return injected();                \
    SPARED(const keel_status status = (table)->slot arguments); \
    if (!status) count_held(DRIVER_OBJECTS, made);              \
    return status;                                              \
  }

#define DESTROYS(table, slot, parameters, arguments) \
  static void failing_##table##_##slot parameters {  \
    SPARED((table)->slot arguments);                 \
    count_held(DRIVER_OBJECTS, -1);                  \
  }

#define SLOTS(FALLIBLE, DESTROYS)                                                                              \
  FALLIBLE(mock, device_open, 1, (int32_t a, void **b), (a, b))                                                \
  DESTROYS(mock, device_close, (void *a), (a))                                                                 \
  FALLIBLE(mock, context_open, 1, (void *a, const keel_attr *b, size_t c, void **d, int32_t *e, int32_t *f),   \
           (a, b, c, d, e, f))                                                                                 \
  DESTROYS(mock, context_close, (void *a), (a))                                                                \
  FALLIBLE(mock, context_facts, 0, (void *a, keel_fact_fn b, void *c), (a, b, c))                              \
  FALLIBLE(mock, allocate, 1, (void *a, int64_t b, void **c), (a, b, c))                                       \
  DESTROYS(mock, deallocate, (void *a, void *b, int64_t c), (a, b, c))                                         \
  FALLIBLE(mock, stream_create, 1, (void *a, int32_t b, void **c), (a, b, c))                                  \
  DESTROYS(mock, stream_destroy, (void *a, void *b), (a, b))                                                   \
  FALLIBLE(mock, upload, 0, (void *a, void *b, const keel_buffer *c, const keel_layout *d, const void *e),     \
           (a, b, c, d, e))                                                                                    \
  FALLIBLE(mock, download, 0, (void *a, void *b, void *c, const keel_buffer *d, const keel_layout *e),         \
           (a, b, c, d, e))                                                                                    \
  DESTROYS(mock, fence_destroy, (void *a, void *b), (a, b))                                                    \
  FALLIBLE(mock, supports, 0, (void *a, const keel_program_node *b), (a, b))                                   \
  FALLIBLE(mock, prepare, 1, (void *a, const keel_prepare_args *b, void **c), (a, b, c))                       \
  DESTROYS(mock, program_destroy, (void *a), (a))                                                              \
  FALLIBLE(mock, plan, 1, (void *a, const keel_placement *b, size_t c, void **d, int64_t *e), (a, b, c, d, e)) \
  DESTROYS(mock, plan_destroy, (void *a), (a))                                                                 \
  FALLIBLE(mock, launch, 0, (void *a, const keel_launch_args *b, int32_t *c), (a, b, c))

#define SHARING_SLOTS(FALLIBLE, DESTROYS)                                                                     \
  FALLIBLE(sharing, allocate, 1, (void *a, int64_t b, void **c, void **d), (a, b, c, d))                      \
  DESTROYS(sharing, deallocate, (void *a, void *b), (a, b))                                                   \
  FALLIBLE(sharing, identify, 0, (void *a, int64_t *b), (a, b))                                               \
  FALLIBLE(sharing, grant, 0, (void *a, void *b, int64_t c, int32_t d, keel_sharing_key *e), (a, b, c, d, e)) \
  FALLIBLE(sharing, open, 1, (void *a, const keel_sharing_key *b, int64_t c, int32_t d, void **e, void **f),  \
           (a, b, c, d, e, f))                                                                                \
  DESTROYS(sharing, close, (void *a, void *b), (a, b))

SLOTS(FALLIBLE, DESTROYS)
SHARING_SLOTS(FALLIBLE, DESTROYS)

/* Any other failure here means that the driver is unavailable for good. */
static keel_status failing_device_count(int32_t *out_count) {
  return fault_is_due(DRIVER) ? keel->fail(KEEL_OUT_OF_MEMORY, "an injected fault") : mock->device_count(out_count);
}

/* Repeated failures mean a lost device, whose memory Keel rightly never gives back. */
static keel_status failing_fence_record(void *device, void *stream, void **out_fence) {
  static atomic_bool has_failed;
  if (fault_is_due(DRIVER) && !atomic_exchange(&has_failed, true)) return injected();
  const keel_status status = mock->fence_record(device, stream, out_fence);
  if (!status) count_held(DRIVER_OBJECTS, 1);
  return status;
}

/* A fence that fails has been reached all the same. */
static keel_status failing_fence_wait(void *device, void *fence, int64_t timeout_ns) {
  const keel_status status = mock->fence_wait(device, fence, timeout_ns);
  return !status && fault_is_due(DRIVER) ? injected() : status;
}

static const void *find_table(const char *name) {
  return strcmp(name, KEEL_SHARING_TABLE) == 0 ? &failing_sharing : mock->find_table(name);
}

const keel_driver *keel_driver_entry(const keel_services *services) {
  static keel_driver failing_mock;
  keel = services;
  mock = mock_table(services);
  failing_mock = *mock;
  failing_sharing = *sharing;
#define REPLACE(table, slot, ...) failing_##table.slot = failing_##table##_##slot;
  SLOTS(REPLACE, REPLACE)
  SHARING_SLOTS(REPLACE, REPLACE)
  failing_mock.device_count = failing_device_count;
  failing_mock.fence_record = failing_fence_record;
  failing_mock.fence_wait = failing_fence_wait;
  failing_mock.find_table = find_table;
  return &failing_mock;
}
