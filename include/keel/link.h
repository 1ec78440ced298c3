/**
 * @file Links: tagged messages between two processes, on one machine (`shm:NAME`) or two (`tcp://HOST:PORT`).
 *
 * A message is a tag and any number of bytes. Messages are matched in the order sent, against receives and probes in
 * the order made. Requests do not block: each gives an event, and goes on whether or not anyone waits for it.
 *
 * When a link ends, its unfinished requests fail, and later ones are refused, with:
 *  - KEEL_CLOSED, after keel_link_close() or keel_link_abort() on this side;
 *  - KEEL_PEER_CLOSED, after keel_link_close() on the other;
 *  - KEEL_PEER_LOST, if the peer died, aborted or cannot be reached;
 *  - KEEL_PROTOCOL_ERROR, if it wrote nonsense.
 * In the last three cases, whole messages that had already arrived can still be received.
 */
#ifndef KEEL_LINK_H
#define KEEL_LINK_H

#include <keel/attr.h>

KEEL_BEGIN_DECLS

/** The most pieces of one send or receive. It is fixed. */
#define KEEL_MAX_PIECES 65536
/** The most bytes in one message. */
#define KEEL_MAX_MESSAGE_BYTES (INT64_C(1) << 48)
/** The most unfinished requests of one link, and accepts of one listener. One more gives KEEL_WOULD_BLOCK. */
#define KEEL_MAX_REQUESTS 65536

/** A message matches when its tag equals the one asked for in every bit of the mask. */
#define KEEL_TAG_EXACT UINT64_MAX
#define KEEL_TAG_ANY UINT64_C(0)

/** As a piece's `bytes`: from `offset` to the tensor's end. */
#define KEEL_WHOLE_TENSOR (-1)

/**
 * Memory that a message is gathered from or scattered into. It is an array element, so it never grows.
 *
 * Set `tensor` or `data`. A request holds its tensors; memory at `data` must last until its event has ended. A tensor
 * counts as its elements in dense order. One that is strided must be whole, and goes through a temporary copy. So does
 * one that is not on the host, unless the link reaches its device; either way it needs a queue on its processor.
 */
typedef struct keel_piece {
  keel_tensor *tensor;
  void *data;     /**< Host memory. A send only reads it. */
  int64_t offset; /**< Bytes to skip, of either. */
  int64_t bytes;
} keel_piece;

/**
 * Describes every transport, working or not. This loads each plugin and its vendor library.
 *
 * `transports` has an entry per transport, holding `schemes` (text), and `available`, `reason`, `description`, `path`
 * and `libraries` as keel_driver_list() has them.
 * @since 1.0
 */
KEEL_API keel_status keel_transport_list(keel_facts **out_facts) KEEL_NOEXCEPT;

/**
 * Listens at `address`. "shm:" takes a free name and "tcp://HOST:0" a free port; see keel_listener_address().
 *
 * `shm:` admits only this user's processes. `tcp://` admits anyone and encrypts nothing. Options apply to each link:
 *  - `window_bytes` (int, 1 MiB to 1 GiB, default 4 MiB): the most memory that this side spends on messages which
 *    nobody has asked for yet. Beyond it, the peer's sends wait;
 *  - the transport's own. `shm:` takes `single_copy` (int, default 1): with 0, this side shows the peer none of
 *    its memory, and reads none of the peer's private memory.
 *    `tcp://` takes `peer_timeout_ns` (int, 2 s to an hour, default 10 s): how soon a cut cable is noticed.
 *
 * @retval KEEL_INVALID_STATE  The address is in use.
 * @retval KEEL_NOT_FOUND      No transport has this scheme.
 * @retval KEEL_UNAVAILABLE    The transport is there and cannot be used.
 * @since 1.0
 */
KEEL_API keel_status keel_listener_create(const char *address, const keel_attr *options, size_t option_count,
                                          keel_listener **out_listener) KEEL_NOEXCEPT;

/** Gives the address to connect to, as text that lasts as long as `listener`. @since 1.0 */
KEEL_API keel_status keel_listener_address(keel_listener *listener, const char **out_address) KEEL_NOEXCEPT;

/**
 * Asks for the next link that connects; keel_event_link() gives it. Releasing the event cancels the request.
 * @since 1.0
 */
KEEL_API keel_status keel_listener_accept(keel_listener *listener, keel_event **out_event) KEEL_NOEXCEPT;

/**
 * Frees the address, fails unfinished accepts with KEEL_CLOSED, and aborts the links that nobody accepted. Accepted
 * links go on. Closing again is harmless.
 * @since 1.0
 */
KEEL_API keel_status keel_listener_close(keel_listener *listener) KEEL_NOEXCEPT;

/** Adds a reference. @since 1.0 */
KEEL_API keel_status keel_listener_retain(keel_listener *listener) KEEL_NOEXCEPT;

/** Drops a reference. After the last, the listener closes once it has no unfinished accept. @since 1.0 */
KEEL_API keel_status keel_listener_release(keel_listener *listener) KEEL_NOEXCEPT;

/**
 * Connects to a listener, which holds up to 128 links until it accepts them; keel_event_link() gives the link.
 * Releasing the event cancels the request. Options are those of keel_listener_create().
 *
 * While nobody listens it keeps trying, for `timeout_ns`; 0 tries once, and allows 10 s for an answer. The event fails
 * with KEEL_NOT_FOUND if nobody listened, KEEL_PEER_LOST if the listener died or did not answer in time, and
 * KEEL_PERMISSION_DENIED if it is another user's.
 * @since 1.0
 */
KEEL_API keel_status keel_link_connect(const char *address, const keel_attr *options, size_t option_count,
                                       int64_t timeout_ns, keel_event **out_event) KEEL_NOEXCEPT;

/**
 * Sends the bytes of `pieces` as one message. The event ends when their memory may be reused: for a small message that
 * is usually at once, and for a large one when the peer has received it.
 *
 * With a NULL `queue` the request starts now. Otherwise it starts in the queue's order, and holds back that queue alone
 * until it ends. `out_event` may be NULL. A send can be cancelled until its message starts to move or is probed.
 * @since 1.0
 */
KEEL_API keel_status keel_link_send(keel_link *link, uint64_t tag, const keel_piece *pieces, size_t piece_count,
                                    keel_queue *queue, keel_event **out_event) KEEL_NOEXCEPT;

/**
 * Receives the first message that matches into `pieces`, filling them in order; keel_event_envelope() gives its tag and
 * size. `queue` and `out_event` are as for keel_link_send().
 *
 * Memory past the message's end is left alone, except in tensors that are not on the host, where it is unspecified. If
 * the message is larger than the pieces, the event fails with KEEL_TOO_SMALL and the message stays for the next
 * receive.
 * @since 1.0
 */
KEEL_API keel_status keel_link_receive(keel_link *link, uint64_t tag, uint64_t tag_mask, const keel_piece *pieces,
                                       size_t piece_count, keel_queue *queue, keel_event **out_event) KEEL_NOEXCEPT;

/**
 * Takes the first message that matches, so that no other request can have it, without receiving it yet.
 * keel_event_envelope() gives its tag and size, and keel_event_message() the message. Releasing the event cancels the
 * request.
 * @since 1.0
 */
KEEL_API keel_status keel_link_probe(keel_link *link, uint64_t tag, uint64_t tag_mask,
                                     keel_event **out_event) KEEL_NOEXCEPT;

/**
 * Receives exactly this message, as keel_link_receive() does.
 *
 * @retval KEEL_TOO_SMALL      It is larger than the pieces. It can still be received.
 * @retval KEEL_INVALID_STATE  It has been received already.
 * @since 1.0
 */
KEEL_API keel_status keel_message_receive(keel_message *message, const keel_piece *pieces, size_t piece_count,
                                          keel_queue *queue, keel_event **out_event) KEEL_NOEXCEPT;

/** Adds a reference. @since 1.0 */
KEEL_API keel_status keel_message_retain(keel_message *message) KEEL_NOEXCEPT;

/**
 * Drops a reference. The probe's event holds one too. After the last, a message that was not received goes back to its
 * place among those that wait.
 * @since 1.0
 */
KEEL_API keel_status keel_message_release(keel_message *message) KEEL_NOEXCEPT;

/**
 * Registers dense memory that many messages will use, on the host or a device that the link reaches, so that the
 * transport prepares it once. It is never required. The region holds the piece's tensor; memory at `data` must outlast
 * the region and the requests that use it.
 * @since 1.0
 */
KEEL_API keel_status keel_link_register(keel_link *link, const keel_piece *piece,
                                        keel_region **out_region) KEEL_NOEXCEPT;

/** Adds a reference. @since 1.0 */
KEEL_API keel_status keel_region_retain(keel_region *region) KEEL_NOEXCEPT;

/** Drops a reference. The last unregisters the memory, once no request uses it. @since 1.0 */
KEEL_API keel_status keel_region_release(keel_region *region) KEEL_NOEXCEPT;

/**
 * Describes the link: `address` (text; the listener's), `state` (text: "open", "closing", "closed", "peer_closed" or
 * "failed"), and ints: `sent_messages`, `sent_bytes`, `received_messages`, `received_bytes`, `requests` (unfinished),
 * `waiting_messages` and `waiting_bytes` (arrived and not received; their share of the window), `window_bytes` and
 * `regions`. The transport's own facts follow, until the link ends.
 * @since 1.0
 */
KEEL_API keel_status keel_link_facts(keel_link *link, keel_facts **out_facts) KEEL_NOEXCEPT;

/**
 * Ends the link, and waits until all that was sent is in the peer's hands, where it outlives this process. For a large
 * message that means until the peer has received it. Receives that have no message yet fail, and so do requests whose
 * turn in a queue has not come. Closing again gives the same result.
 *
 * @retval KEEL_TIMEOUT      Closing goes on. Call again, or abort.
 * @retval KEEL_PEER_CLOSED  The peer closed first, and some sends failed.
 * @retval KEEL_PEER_LOST    What was sent may not have arrived. The link has ended all the same.
 * @since 1.0
 */
KEEL_API keel_status keel_link_close(keel_link *link, int64_t timeout_ns) KEEL_NOEXCEPT;

/** Ends the link at once, and fails its unfinished requests. Aborting an ended link is harmless. @since 1.0 */
KEEL_API keel_status keel_link_abort(keel_link *link) KEEL_NOEXCEPT;

/** Adds a reference. @since 1.0 */
KEEL_API keel_status keel_link_retain(keel_link *link) KEEL_NOEXCEPT;

/**
 * Drops a reference. Unfinished requests and probed messages keep the link open, and so does the event that gave it.
 * After those it ends without waiting for the peer, so only keel_link_close() makes sure of delivery.
 * @since 1.0
 */
KEEL_API keel_status keel_link_release(keel_link *link) KEEL_NOEXCEPT;

/**
 * Waits for an accept or a connect, as keel_event_wait() does, and gives a new reference to its link.
 * @since 1.0
 */
KEEL_API keel_status keel_event_link(keel_event *event, int64_t timeout_ns, keel_link **out_link) KEEL_NOEXCEPT;

/** Waits for a probe, as keel_event_wait() does, and gives a new reference to its message. @since 1.0 */
KEEL_API keel_status keel_event_message(keel_event *event, int64_t timeout_ns,
                                        keel_message **out_message) KEEL_NOEXCEPT;

/**
 * Waits for a send, receive or probe, as keel_event_wait() does, and gives its message's tag and size. They are also
 * given with KEEL_TOO_SMALL. Either pointer may be NULL.
 * @since 1.0
 */
KEEL_API keel_status keel_event_envelope(keel_event *event, int64_t timeout_ns, uint64_t *out_tag,
                                         int64_t *out_bytes) KEEL_NOEXCEPT;

KEEL_END_DECLS

#endif
