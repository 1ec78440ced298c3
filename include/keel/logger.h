/**
 * @file Logging. Keel prints nothing unless the setting KEEL_LOG names a level, which sends messages to stderr.
 *
 * Each user of Keel in a process can have a logger of its own, and every logger sees every message.
 */
#ifndef KEEL_LOGGER_H
#define KEEL_LOGGER_H

#include <keel/base.h>

KEEL_BEGIN_DECLS

#define KEEL_LOG_ERROR 1   /**< A command failed. */
#define KEEL_LOG_WARNING 2 /**< A driver or library could not be used. */
#define KEEL_LOG_INFO 3    /**< A device opened or closed. */
#define KEEL_LOG_DEBUG 4   /**< Plans and their memory. */

/** Receives one line with no newline. Called from any thread, one call at a time. It must not call Keel. */
typedef void (*keel_log_fn)(void *user, int32_t level, const char *message);

/** Sends messages of `level` and every graver level to `write`. `user` may be NULL. @since 1.0 */
KEEL_API keel_status keel_logger_create(int32_t level, keel_log_fn write, void *user,
                                        keel_logger **out_logger) KEEL_NOEXCEPT;

/** Adds a reference. @since 1.0 */
KEEL_API keel_status keel_logger_retain(keel_logger *logger) KEEL_NOEXCEPT;

/** Drops a reference. Once the last release returns, `write` is not running and is never called again. @since 1.0 */
KEEL_API keel_status keel_logger_release(keel_logger *logger) KEEL_NOEXCEPT;

KEEL_END_DECLS

#endif
