/* Reaches the vendor runtime through Keel's loader, as a real NPU driver does. */
#ifndef MOCK_VENDOR_H
#define MOCK_VENDOR_H

#include <keel/driver.h>
#include <pthread.h>

#include "../runtime/mockrt.h"

/* What a later runtime is supposed to export: a new function, and a new name for an old one. */
const char *mockrt_chip_name(void);
mockrt_status mockrt_fence_wait_v2(mockrt_fence *fence, int64_t timeout_ns);

#define VENDOR_SYMBOLS(X)                                                       \
  X(last_error, NULL, KEEL_SYMBOL_REQUIRED)                                     \
  X(device_count, NULL, KEEL_SYMBOL_REQUIRED)                                   \
  X(set_device, NULL, KEEL_SYMBOL_REQUIRED)                                     \
  X(malloc, NULL, KEEL_SYMBOL_REQUIRED)                                         \
  X(free, NULL, KEEL_SYMBOL_REQUIRED)                                           \
  X(ipc_pid, NULL, KEEL_SYMBOL_REQUIRED)                                        \
  X(ipc_malloc, NULL, KEEL_SYMBOL_REQUIRED)                                     \
  X(ipc_name, NULL, KEEL_SYMBOL_REQUIRED)                                       \
  X(ipc_allow, NULL, KEEL_SYMBOL_REQUIRED)                                      \
  X(ipc_open, NULL, KEEL_SYMBOL_REQUIRED)                                       \
  X(stream_create, NULL, KEEL_SYMBOL_REQUIRED)                                  \
  X(stream_destroy, NULL, KEEL_SYMBOL_REQUIRED)                                 \
  X(upload, NULL, KEEL_SYMBOL_REQUIRED)                                         \
  X(download, NULL, KEEL_SYMBOL_REQUIRED)                                       \
  X(launch, NULL, KEEL_SYMBOL_REQUIRED)                                         \
  X(call_host, NULL, KEEL_SYMBOL_REQUIRED)                                      \
  X(fence_record, NULL, KEEL_SYMBOL_REQUIRED)                                   \
  X(fence_wait_v2, "mockrt_fence_sync mockrt_fence_wait", KEEL_SYMBOL_REQUIRED) \
  X(fence_spans, NULL, KEEL_SYMBOL_REQUIRED)                                    \
  X(fence_destroy, NULL, KEEL_SYMBOL_REQUIRED)                                  \
  X(inject, NULL, KEEL_SYMBOL_REQUIRED)                                         \
  X(peer_get, NULL, KEEL_SYMBOL_REQUIRED)                                       \
  X(peer_listen, NULL, KEEL_SYMBOL_REQUIRED)                                    \
  X(get_usage, NULL, KEEL_SYMBOL_OPTIONAL)                                      \
  X(chip_name, NULL, KEEL_SYMBOL_OPTIONAL)

struct vendor {
#define AS_POINTER(name, fallbacks, flags) __typeof__(&mockrt_##name) mockrt_##name;
  VENDOR_SYMBOLS(AS_POINTER)
#undef AS_POINTER
};

enum vendor_symbol {
#define AS_INDEX(name, fallbacks, flags) SYMBOL_##name,
  VENDOR_SYMBOLS(AS_INDEX)
#undef AS_INDEX
};

struct device {
  int index;
  pthread_mutex_t log_mutex;
  char log[512]; /* The profiler's. */
};

extern const keel_services *services;
void serve(const keel_services *keel);
extern struct vendor vendor;

/* Fills in `vendor`. */
keel_status load_vendor(void);

/* Makes `device` the calling thread's, and gives the time at which the call that follows starts. */
int64_t begin_call(const struct device *device);

/* Counts the call, and translates its status and message. */
keel_status end_call(enum vendor_symbol symbol, int64_t started_ns, mockrt_status status);

/* Calls mockrt_NAME(...) on `device`, and gives a keel_status. */
#define CALL(device, name, ...)                                             \
  ({                                                                        \
    const int64_t started_ns = begin_call(device);                          \
    end_call(SYMBOL_##name, started_ns, vendor.mockrt_##name(__VA_ARGS__)); \
  })

/* keel_services::fail, with a format. */
keel_status refuse(keel_status status, const char *format, ...) __attribute__((format(printf, 2, 3)));

mockrt_tensor to_tensor(const keel_layout *layout, keel_buffer buffer);

#endif
