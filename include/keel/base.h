/**
 * @file Statuses, versions and handles, and the rules that every call follows.
 *
 * Unless its comment says otherwise, a call:
 *  - is safe from any thread, and reads its pointer arguments only until it returns;
 *  - changes nothing when it fails, except that a handle result (`out_...`) becomes NULL;
 *  - gives KEEL_INVALID_ARGUMENT for a NULL pointer or a handle of another kind. An array may be NULL when its count
 *    is 0, and a `_release` call accepts NULL;
 *  - gives KEEL_CLOSED for a handle that was inherited through fork(). Releasing such a handle does nothing.
 *
 * Handles are reference-counted. One that a call returns belongs to the caller, who releases it once. Objects keep
 * alive whatever they use, so handles may be released in any order and at any moment.
 *
 * A later version may raise a limit, KEEL_MAX_..., unless its comment says that it is fixed. So size no array by one
 * that could rise, if Keel says how much of the array is used.
 */
#ifndef KEEL_BASE_H
#define KEEL_BASE_H

#include <stddef.h>
#include <stdint.h>

#define KEEL_API __attribute__((visibility("default")))

/* clang-format off */
#ifdef __cplusplus
#define KEEL_NOEXCEPT noexcept
#define KEEL_BEGIN_DECLS extern "C" {
#define KEEL_END_DECLS }
#else
#define KEEL_NOEXCEPT
#define KEEL_BEGIN_DECLS
#define KEEL_END_DECLS
#endif
/* clang-format on */

KEEL_BEGIN_DECLS

/** Versions compare as integers. */
#define KEEL_MAKE_VERSION(major, minor, patch) (((major) * 1000000U) + ((minor) * 1000U) + (patch))
#define KEEL_VERSION_MAJOR 1
#define KEEL_VERSION_MINOR 0
#define KEEL_VERSION_PATCH 0
/** The version of these headers. keel_version() gives that of the library. */
#define KEEL_VERSION KEEL_MAKE_VERSION(KEEL_VERSION_MAJOR, KEEL_VERSION_MINOR, KEEL_VERSION_PATCH)

/** The result of a call. Later versions may add codes: treat any that you do not know as a failure. */
typedef int32_t keel_status;
#define KEEL_OK 0
#define KEEL_INVALID_ARGUMENT 1   /**< An argument is wrong in itself or does not fit the others. */
#define KEEL_NOT_FOUND 2          /**< Nothing has this name. */
#define KEEL_UNSUPPORTED 3        /**< The request is valid, and this device cannot do it. */
#define KEEL_OUT_OF_MEMORY 4      /**< Memory or threads ran out. */
#define KEEL_OUT_OF_RANGE 5       /**< A command met a bad index or length in a tensor. */
#define KEEL_LIMIT_EXCEEDED 6     /**< The request is past one of Keel's stated limits. */
#define KEEL_TIMEOUT 7            /**< The wait ended. The work goes on. */
#define KEEL_WOULD_BLOCK 8        /**< A queue, link or listener has all the unfinished work that it takes. */
#define KEEL_CANCELLED 9          /**< The command, or one that it waited for, was cancelled. */
#define KEEL_CLOSED 10            /**< The object is closed, or belongs to the parent of this forked process. */
#define KEEL_INVALID_STATE 11     /**< The call is not allowed now, or not from this thread. */
#define KEEL_UNAVAILABLE 12       /**< A driver or vendor library could not be loaded. */
#define KEEL_DEVICE_ERROR 13      /**< The device or its runtime failed. */
#define KEEL_IO_ERROR 14          /**< A file could not be used. */
#define KEEL_INTERNAL 15          /**< A bug in Keel or in a driver. */
#define KEEL_PERMISSION_DENIED 16 /**< Another user's, or not meant for this process, or revoked. */
#define KEEL_PEER_CLOSED 17       /**< The other side has finished, and all that it sent has been received. */
#define KEEL_PEER_LOST 18         /**< The other side died, aborted or cannot be reached. */
#define KEEL_PROTOCOL_ERROR 19    /**< What another process wrote makes no sense, or is of another version. */
#define KEEL_TOO_SMALL 20         /**< A message does not fit the memory offered, and is still there. */

/** Timeouts are nanoseconds. 0 polls, and any other negative value than this one is refused. */
#define KEEL_FOREVER (-1)

typedef struct keel_device keel_device;
typedef struct keel_event keel_event;
typedef struct keel_facts keel_facts;
typedef struct keel_graph keel_graph;
typedef struct keel_group keel_group;
typedef struct keel_link keel_link;
typedef struct keel_listener keel_listener;
typedef struct keel_message keel_message;
typedef struct keel_op keel_op;
typedef struct keel_queue keel_queue;
typedef struct keel_region keel_region;
typedef struct keel_registration keel_registration;
typedef struct keel_share keel_share;
typedef struct keel_subscription keel_subscription;
typedef struct keel_tensor keel_tensor;
typedef struct keel_trace keel_trace;
typedef struct keel_watch keel_watch;

/** Gives `user` back to its owner. Called once, from any thread. It may release handles, and must not wait. */
typedef void (*keel_release_fn)(void *user);

/** The library's version, as KEEL_MAKE_VERSION() packs it. @since 1.0 */
KEEL_API uint32_t keel_version(void) KEEL_NOEXCEPT;

/** The library's version as static text, such as "1.0.0". @since 1.0 */
KEEL_API const char *keel_version_string(void) KEEL_NOEXCEPT;

/** The name of a status as static text, such as "KEEL_TIMEOUT"; "KEEL_UNKNOWN_STATUS" if it has none. @since 1.0 */
KEEL_API const char *keel_status_name(keel_status status) KEEL_NOEXCEPT;

/**
 * Explains this thread's most recent failed call: which argument, what was expected and what came.
 *
 * Never NULL. As with errno, read or copy it at once: the thread's next call may replace it, even one that succeeds.
 * @since 1.0
 */
KEEL_API const char *keel_last_error(void) KEEL_NOEXCEPT;

KEEL_END_DECLS

#endif
