/* Frozen by abi/check --record, without its comments. Do not edit. */
#ifndef KEEL_LOGGER_H
#define KEEL_LOGGER_H
#include <keel/base.h>
KEEL_BEGIN_DECLS
#define KEEL_LOG_ERROR 1
#define KEEL_LOG_WARNING 2
#define KEEL_LOG_INFO 3
#define KEEL_LOG_DEBUG 4
typedef void (*keel_log_fn)(void *user, int32_t level, const char *message);
KEEL_API keel_status keel_logger_create(int32_t level, keel_log_fn write, void *user,
                                        keel_logger **out_logger) KEEL_NOEXCEPT;
KEEL_API keel_status keel_logger_retain(keel_logger *logger) KEEL_NOEXCEPT;
KEEL_API keel_status keel_logger_release(keel_logger *logger) KEEL_NOEXCEPT;
KEEL_END_DECLS
#endif
