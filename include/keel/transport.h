/**
 * @file The table through which Keel reaches every kind of link, `shm:` included.
 *
 * A plugin is a shared library called `keel-transport-NAME.so` that exports keel_transport_entry() and nothing else. A
 * transport carries messages whole and in order. Keel owns tags, probing, flow control, greeting and closing, timeouts,
 * retries, and the thread that makes progress.
 *
 * An endpoint is a listener or a connection. Calls on one endpoint never overlap, though they come from any thread;
 * calls on different ones do. No call waits for the peer. A failing call returns the result of keel_services::fail, and
 * Keel then destroys its endpoint, unless the call's comment says otherwise.
 */
#ifndef KEEL_TRANSPORT_H
#define KEEL_TRANSPORT_H

#include <keel/driver.h>

KEEL_BEGIN_DECLS

/** Keel's part of a message. A transport copies it and does not read it. It never grows. */
typedef struct keel_envelope {
  uint64_t tag;
  uint64_t control;
} keel_envelope;

/** At least one byte of memory. It is an array element, so it never grows. */
typedef struct keel_span {
  void *address;
  int64_t bytes;
  void *region; /**< The result of `region_create` for memory that holds the span; or NULL. */
} keel_span;

/** One send or fetch. It and its spans last until it has finished, or its connection is destroyed. It never grows. */
typedef struct keel_transfer {
  const keel_span *spans;
  size_t span_count; /**< At most KEEL_MAX_PIECES. 0 for an empty message. */
  int64_t bytes;     /**< The spans' sum, which is exactly the message's size. */
} keel_transfer;

/** Where `progress` reports. These calls never call the transport back. It may grow at its end. */
typedef struct keel_transport_sink {
  size_t size; /**< sizeof(keel_transport_sink) in the running library. */

  /**
   * The next message has come. With a NULL `offer`, its bytes are at `data` until the call returns. Otherwise they are
   * still with the sender, and Keel later gives `offer` to `fetch` or `decline`, or destroys the connection. Keel
   * checks the envelope and the size. A result of 0 says that nothing waits for a further message, so `progress` may
   * stop here.
   */
  int32_t (*arrived)(struct keel_transport_sink *sink, const keel_envelope *envelope, int64_t bytes, const void *data,
                     void *offer);
  /** A send's memory may be reused, or a fetch's has been filled. Transfers may finish in any order. */
  void (*finished)(struct keel_transport_sink *sink, keel_transfer *transfer);
} keel_transport_sink;

/** What `progress` found. */
#define KEEL_TRANSPORT_IDLE 0
#define KEEL_TRANSPORT_MOVED 1   /**< It did something, so call again soon. */
#define KEEL_TRANSPORT_CROWDED 2 /**< Idle, and the peer needs this very core, so spinning would only delay it. */

/** It grows only at its end. Keel treats slots past `size` as NULL, and ignores slots that it does not know. */
typedef struct keel_transport {
  size_t size;            /**< sizeof(keel_transport). */
  uint64_t needs_version; /**< The oldest Keel that it works with, as KEEL_MAKE_VERSION() packs it. */
  uint64_t flags;         /**< None is defined yet. */
  const char *description;
  const char *schemes; /**< Of the addresses that it serves, in lower case, separated by spaces: "tcp". */
  /** A larger message must arrive as an offer, which is what bounds a receiver's memory. At most 256 KiB. */
  int64_t eager_bytes;

  /** Optional. Loads vendor libraries, once, before the first endpoint. Failing makes the transport unavailable. */
  keel_status (*start)(void);

  /**
   * `address` is whole, with its scheme in lower case and no blanks around it. `options` are those that Keel does not
   * know, and last until the call returns; refuse unknown ones. An address in use is KEEL_INVALID_STATE.
   * `*out_address` is the one to connect to, and lasts as long as the listener.
   */
  keel_status (*listen)(const char *address, const keel_attr *options, size_t option_count, void **out_listener,
                        const char **out_address);
  /** Makes progress on a listener, and gives a new connection or leaves NULL. A bad caller is dropped, not a failure.
   */
  keel_status (*accept)(void *listener, void **out_connection);
  /**
   * Starts to connect. Keel sends at once, and takes the first arrival as success. If nobody listens, this or
   * `progress` fails with KEEL_NOT_FOUND, and Keel may try again.
   */
  keel_status (*connect)(const char *address, const keel_attr *options, size_t option_count, void **out_connection);
  /**
   * Ends an endpoint at once, with its offers and regions. Afterwards no transfer's memory is touched. Sends that have
   * finished should still arrive. A listener's connections outlive it.
   */
  void (*destroy)(void *endpoint);

  /**
   * Sends a message after all earlier ones, queueing it if need be; Keel bounds how many. Sets `*out_finished`, which
   * starts as 0, if the transfer has already finished, and otherwise `progress` reports it. One transfer without spans
   * may be in use for several messages at once.
   */
  keel_status (*send)(void *connection, const keel_envelope *envelope, keel_transfer *transfer, int32_t *out_finished);
  /**
   * Optional; a shortcut for at most `eager_bytes` that lie together. Sends them and sets `*out_sent`, which starts as
   * 0, if that can be done at once. Otherwise it does nothing, and Keel calls `send`.
   */
  keel_status (*send_now)(void *connection, const keel_envelope *envelope, const void *data, int64_t bytes,
                          int32_t *out_sent);
  /** Brings an offered message's bytes. Offers are fetched in any order. `out_finished` is as for `send`. */
  keel_status (*fetch)(void *connection, void *offer, keel_transfer *transfer, int32_t *out_finished);
  /** Drops an offered message. Its send finishes, but not before this side's earlier messages have arrived there. */
  void (*decline)(void *connection, void *offer);

  /**
   * Does a short stretch of a connection's work. `*out_state` starts as KEEL_TRANSPORT_IDLE. Callers spin on it.
   *
   * The end of the connection, for whatever reason, is KEEL_PEER_LOST or KEEL_PROTOCOL_ERROR. Report it here and not
   * from `send` or `fetch`, after the messages that came before it.
   */
  keel_status (*progress)(void *connection, keel_transport_sink *sink, int32_t *out_state);
  /**
   * Prepares for sleep, until `*out_descriptor` is readable or `*out_timeout_ns` has passed. They start as -1 and
   * KEEL_FOREVER; a timeout of 0 says that there is work now. An endpoint's descriptor never changes, and is its own.
   * After any further call on the endpoint, Keel arms it again before sleeping.
   */
  keel_status (*arm)(void *endpoint, int32_t *out_descriptor, int64_t *out_timeout_ns);

  /** Optional. Prepares memory for many transfers; `*out_region` may stay NULL. Failing ends nothing. */
  keel_status (*region_create)(void *connection, void *address, int64_t bytes, void **out_region);
  /** Required with `region_create`. No unfinished transfer uses the region. */
  void (*region_destroy)(void *connection, void *region);

  /** Optional. Calls `add(sink, ...)` for each fact about a connection. */
  void (*connection_facts)(void *connection, keel_fact_fn add, void *sink);
  /** Optional. Gives the further table called `name`, which starts with its size, or NULL: transport_ranks.h. */
  const void *(*find_table)(const char *name);
  /**
   * Optional. Names a driver with KEEL_DRIVER_ADDRESSES whose memory the transport moves as it does the host's. Any
   * span or region may then be out of the host's reach. Without this, Keel copies such tensors through the host.
   */
  const char *device_driver;
} keel_transport;

/** The type of keel_transport_entry(). */
typedef const keel_transport *(*keel_transport_entry_fn)(const keel_services *services);

/**
 * Defined by a plugin, not by Keel. Called once per load; it must start nothing. The table lasts until unloading.
 * @since 1.0
 */
__attribute__((visibility("default"))) const keel_transport *keel_transport_entry(const keel_services *services);

KEEL_END_DECLS

#endif
