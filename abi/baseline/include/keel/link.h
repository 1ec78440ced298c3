/* Frozen by abi/check --record, without its comments. Do not edit. */
#ifndef KEEL_LINK_H
#define KEEL_LINK_H
#include <keel/attr.h>
KEEL_BEGIN_DECLS
#define KEEL_MAX_PIECES 65536
#define KEEL_MAX_MESSAGE_BYTES (INT64_C(1) << 48)
#define KEEL_MAX_REQUESTS 65536
#define KEEL_TAG_EXACT UINT64_MAX
#define KEEL_TAG_ANY UINT64_C(0)
#define KEEL_WHOLE_TENSOR (-1)
typedef struct keel_piece {
  keel_tensor *tensor;
  void *data;
  int64_t offset;
  int64_t bytes;
} keel_piece;
KEEL_API keel_status keel_transport_list(keel_facts **out_facts) KEEL_NOEXCEPT;
KEEL_API keel_status keel_listener_create(const char *address, const keel_attr *options, size_t option_count,
                                          keel_listener **out_listener) KEEL_NOEXCEPT;
KEEL_API keel_status keel_listener_address(keel_listener *listener, const char **out_address) KEEL_NOEXCEPT;
KEEL_API keel_status keel_listener_accept(keel_listener *listener, keel_event **out_event) KEEL_NOEXCEPT;
KEEL_API keel_status keel_listener_close(keel_listener *listener) KEEL_NOEXCEPT;
KEEL_API keel_status keel_listener_retain(keel_listener *listener) KEEL_NOEXCEPT;
KEEL_API keel_status keel_listener_release(keel_listener *listener) KEEL_NOEXCEPT;
KEEL_API keel_status keel_link_connect(const char *address, const keel_attr *options, size_t option_count,
                                       int64_t timeout_ns, keel_event **out_event) KEEL_NOEXCEPT;
KEEL_API keel_status keel_link_send(keel_link *link, uint64_t tag, const keel_piece *pieces, size_t piece_count,
                                    keel_queue *queue, keel_event **out_event) KEEL_NOEXCEPT;
KEEL_API keel_status keel_link_receive(keel_link *link, uint64_t tag, uint64_t tag_mask, const keel_piece *pieces,
                                       size_t piece_count, keel_queue *queue, keel_event **out_event) KEEL_NOEXCEPT;
KEEL_API keel_status keel_link_probe(keel_link *link, uint64_t tag, uint64_t tag_mask,
                                     keel_event **out_event) KEEL_NOEXCEPT;
KEEL_API keel_status keel_message_receive(keel_message *message, const keel_piece *pieces, size_t piece_count,
                                          keel_queue *queue, keel_event **out_event) KEEL_NOEXCEPT;
KEEL_API keel_status keel_message_retain(keel_message *message) KEEL_NOEXCEPT;
KEEL_API keel_status keel_message_release(keel_message *message) KEEL_NOEXCEPT;
KEEL_API keel_status keel_link_register(keel_link *link, const keel_piece *piece,
                                        keel_region **out_region) KEEL_NOEXCEPT;
KEEL_API keel_status keel_region_retain(keel_region *region) KEEL_NOEXCEPT;
KEEL_API keel_status keel_region_release(keel_region *region) KEEL_NOEXCEPT;
KEEL_API keel_status keel_link_facts(keel_link *link, keel_facts **out_facts) KEEL_NOEXCEPT;
KEEL_API keel_status keel_link_close(keel_link *link, int64_t timeout_ns) KEEL_NOEXCEPT;
KEEL_API keel_status keel_link_abort(keel_link *link) KEEL_NOEXCEPT;
KEEL_API keel_status keel_link_retain(keel_link *link) KEEL_NOEXCEPT;
KEEL_API keel_status keel_link_release(keel_link *link) KEEL_NOEXCEPT;
KEEL_API keel_status keel_event_link(keel_event *event, int64_t timeout_ns, keel_link **out_link) KEEL_NOEXCEPT;
KEEL_API keel_status keel_event_message(keel_event *event, int64_t timeout_ns,
                                        keel_message **out_message) KEEL_NOEXCEPT;
KEEL_API keel_status keel_event_envelope(keel_event *event, int64_t timeout_ns, uint64_t *out_tag,
                                         int64_t *out_bytes) KEEL_NOEXCEPT;
KEEL_END_DECLS
#endif
