/* Frozen by abi/check --record, without its comments. Do not edit. */
#ifndef KEEL_SUBSCRIPTION_H
#define KEEL_SUBSCRIPTION_H
#include <keel/base.h>
KEEL_BEGIN_DECLS
#define KEEL_LOG_ERROR 1
#define KEEL_LOG_WARNING 2
#define KEEL_LOG_INFO 3
#define KEEL_LOG_DEBUG 4
typedef void (*keel_log_fn)(void *user, int32_t level, const char *message);
KEEL_API keel_status keel_log_subscribe(int32_t level, keel_log_fn callback, void *user,
                                        keel_subscription **out_subscription) KEEL_NOEXCEPT;
typedef void (*keel_device_callback_fn)(void *user, const char *device_name, int32_t opened);
KEEL_API keel_status keel_device_subscribe(keel_device_callback_fn callback, void *user,
                                           keel_subscription **out_subscription) KEEL_NOEXCEPT;
KEEL_API keel_status keel_subscription_retain(keel_subscription *subscription) KEEL_NOEXCEPT;
KEEL_API keel_status keel_subscription_release(keel_subscription *subscription) KEEL_NOEXCEPT;
KEEL_END_DECLS
#endif
