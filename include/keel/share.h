/**
 * @file Tensors and events shared between processes of one user on one machine.
 *
 * Exporting gives a keel_share, which has a token: a short line of ASCII that reaches the importer by any means. The
 * token works while the share lasts and has not been revoked. A thread of Keel's answers importers, so the exporter
 * need not call anything meanwhile. Release shares, and what was imported, before unloading Keel.
 *
 * Both exports take the option `pids` (ints; at least one): only these processes may import. Without it, any process of
 * this user that has the token may. The ids are those that the exporter sees.
 *
 * Both imports ignore blanks around the token, and wait for the exporter's answer. They fail with:
 *  - KEEL_INVALID_ARGUMENT if it is no token, or one for the other kind of object;
 *  - KEEL_NOT_FOUND if the share was released, or its process has ended or is on another machine;
 *  - KEEL_PERMISSION_DENIED if the share is revoked, is another user's, or does not list this process;
 *  - KEEL_PEER_LOST if the exporter dies during the call, and KEEL_TIMEOUT if it has not answered in time.
 */
#ifndef KEEL_SHARE_H
#define KEEL_SHARE_H

#include <keel/attr.h>

KEEL_BEGIN_DECLS

/** Room for any token, with its NUL. It is fixed. */
#define KEEL_MAX_TOKEN_BYTES 256

/**
 * Offers `tensor` to other processes, without a copy. Its storage was made by keel_tensor_create() with the option
 * `shareable`, or on the host by keel_tensor_import(). The share keeps the storage alive until it is revoked.
 *
 * The importer gets a tensor with this one's type, shape and strides. It also gets **all of the storage**: a view
 * hides nothing. Options: `pids`, and `read_only` (int, default 0; a read-only tensor is always exported so).
 *
 * @retval KEEL_INVALID_ARGUMENT  The storage is not shareable.
 * @retval KEEL_UNSUPPORTED       It was imported, and this device cannot pass it on.
 * @since 1.0
 */
KEEL_API keel_status keel_tensor_export(keel_tensor *tensor, const keel_attr *options, size_t option_count,
                                        keel_share **out_share) KEEL_NOEXCEPT;

/**
 * Makes a tensor of another process's memory, in a time that does not depend on its size. `device` has the same driver
 * as the exported tensor. The memory counts against the exporter's budget, not against this context's.
 *
 * It stays valid whatever the exporter releases or revokes. On the host, it also outlasts the exporter's process.
 * Nothing orders the two sides' reads and writes: share an event for that.
 *
 * @retval KEEL_UNSUPPORTED  The driver cannot share memory.
 * @since 1.0
 */
KEEL_API keel_status keel_tensor_import(keel_device *device, const char *token, int64_t timeout_ns,
                                        keel_tensor **out_tensor) KEEL_NOEXCEPT;

/** Offers `event`, which may be any event and may have ended, to other processes. Options: `pids`. @since 1.0 */
KEEL_API keel_status keel_event_export(keel_event *event, const keel_attr *options, size_t option_count,
                                       keel_share **out_share) KEEL_NOEXCEPT;

/**
 * Makes an event that ends when the exported one does, with its result, or with KEEL_PEER_LOST if the exporter's
 * process ends first. Any queue can wait for it. Cancelling it leaves the exported event alone.
 * @since 1.0
 */
KEEL_API keel_status keel_event_import(const char *token, int64_t timeout_ns, keel_event **out_event) KEEL_NOEXCEPT;

/** Gives the token, which lasts as long as `share`. @since 1.0 */
KEEL_API keel_status keel_share_token(keel_share *share, const char **out_token) KEEL_NOEXCEPT;

/**
 * Describes the share, in ints: `imports` and `refusals` (so far) and `revoked`. That of a tensor adds `read_only` and
 * `exposed_bytes`, the size of the storage. An import that has been counted no longer needs the share.
 * @since 1.0
 */
KEEL_API keel_status keel_share_facts(keel_share *share, keel_facts **out_facts) KEEL_NOEXCEPT;

/** Refuses imports from now on. Those already made are not affected. Revoking again is harmless. @since 1.0 */
KEEL_API keel_status keel_share_revoke(keel_share *share) KEEL_NOEXCEPT;

/** Adds a reference. @since 1.0 */
KEEL_API keel_status keel_share_retain(keel_share *share) KEEL_NOEXCEPT;

/** Drops a reference. The last withdraws the token. Imports already made are not affected. @since 1.0 */
KEEL_API keel_status keel_share_release(keel_share *share) KEEL_NOEXCEPT;

KEEL_END_DECLS

#endif
