/**
 * @file Subscriptions: being told of Keel's messages, or of devices opening and closing.
 *
 * Each user of Keel in a process can have its own, and each hears of the whole process. Keel prints nothing unless the
 * setting KEEL_LOG names a level, which sends messages to stderr.
 */
#ifndef KEEL_SUBSCRIPTION_H
#define KEEL_SUBSCRIPTION_H

#include <keel/base.h>

KEEL_BEGIN_DECLS

#define KEEL_LOG_ERROR 1   /**< A command failed. */
#define KEEL_LOG_WARNING 2 /**< A driver or library could not be used. */
#define KEEL_LOG_INFO 3    /**< A device opened or closed. */
#define KEEL_LOG_DEBUG 4   /**< Plans and their memory. */

/** Receives one line with no newline. Called from any thread, one call at a time. It must not call Keel. */
typedef void (*keel_log_fn)(void *user, int32_t level, const char *message);

/** Sends messages of `level` and every graver level to `callback`. `user` may be NULL. @since 1.0 */
KEEL_API keel_status keel_log_subscribe(int32_t level, keel_log_fn callback, void *user,
                                        keel_subscription **out_subscription) KEEL_NOEXCEPT;

/** `opened` is 1 or 0. Calls come one at a time. It may make marks and use traces, and must call nothing else. */
typedef void (*keel_device_callback_fn)(void *user, const char *device_name, int32_t opened);

/**
 * Has `callback` called as each context opens and closes, on the thread that does it, and at once for those that are
 * open now. `user` may be NULL.
 * @since 1.0
 */
KEEL_API keel_status keel_device_subscribe(keel_device_callback_fn callback, void *user,
                                           keel_subscription **out_subscription) KEEL_NOEXCEPT;

/** Adds a reference. @since 1.0 */
KEEL_API keel_status keel_subscription_retain(keel_subscription *subscription) KEEL_NOEXCEPT;

/** Drops a reference. Once the last release returns, the callback is not running and never runs again. @since 1.0 */
KEEL_API keel_status keel_subscription_release(keel_subscription *subscription) KEEL_NOEXCEPT;

KEEL_END_DECLS

#endif
