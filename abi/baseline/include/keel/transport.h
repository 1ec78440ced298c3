/* Frozen by abi/check --record, without its comments. Do not edit. */
#ifndef KEEL_TRANSPORT_H
#define KEEL_TRANSPORT_H
#include <keel/driver.h>
KEEL_BEGIN_DECLS
typedef struct keel_envelope {
  uint64_t tag;
  uint64_t control;
} keel_envelope;
typedef struct keel_span {
  void *address;
  int64_t bytes;
  void *region;
} keel_span;
typedef struct keel_transfer {
  const keel_span *spans;
  size_t span_count;
  int64_t bytes;
} keel_transfer;
typedef struct keel_transport_sink {
  size_t size;
  int32_t (*arrived)(struct keel_transport_sink *sink, const keel_envelope *envelope, int64_t bytes, const void *data,
                     void *offer);
  void (*finished)(struct keel_transport_sink *sink, keel_transfer *transfer);
} keel_transport_sink;
#define KEEL_TRANSPORT_IDLE 0
#define KEEL_TRANSPORT_MOVED 1
#define KEEL_TRANSPORT_CROWDED 2
typedef struct keel_transport {
  size_t size;
  uint64_t needs_version;
  uint64_t flags;
  const char *description;
  const char *schemes;
  int64_t eager_bytes;
  keel_status (*start)(void);
  keel_status (*listen)(const char *address, const keel_attr *options, size_t option_count, void **out_listener,
                        const char **out_address);
  keel_status (*accept)(void *listener, void **out_connection);
  keel_status (*connect)(const char *address, const keel_attr *options, size_t option_count, void **out_connection);
  void (*destroy)(void *endpoint);
  keel_status (*send)(void *connection, const keel_envelope *envelope, keel_transfer *transfer, int32_t *out_finished);
  keel_status (*send_now)(void *connection, const keel_envelope *envelope, const void *data, int64_t bytes,
                          int32_t *out_sent);
  keel_status (*fetch)(void *connection, void *offer, keel_transfer *transfer, int32_t *out_finished);
  void (*decline)(void *connection, void *offer);
  keel_status (*progress)(void *connection, keel_transport_sink *sink, int32_t *out_state);
  keel_status (*arm)(void *endpoint, int32_t *out_descriptor, int64_t *out_timeout_ns);
  keel_status (*region_create)(void *connection, void *address, int64_t bytes, void **out_region);
  void (*region_destroy)(void *connection, void *region);
  void (*connection_facts)(void *connection, keel_fact_fn add, void *sink);
  const void *(*find_table)(const char *name);
  const char *device_driver;
} keel_transport;
typedef const keel_transport *(*keel_transport_entry_fn)(const keel_services *services);
__attribute__((visibility("default"))) const keel_transport *keel_transport_entry(const keel_services *services);
KEEL_END_DECLS
#endif
