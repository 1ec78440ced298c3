#include "api/facade.h"
#include "base/log.h"
#include "device/profilers.h"

using namespace keel;

keel_status keel_log_subscribe(int32_t level, keel_log_fn callback, void* user,
                               keel_subscription** out_subscription) noexcept {
  return guard([&] {
    keel_subscription*& result = cleared(out_subscription, "out_subscription");
    if (level < KEEL_LOG_ERROR || level > KEEL_LOG_DEBUG) refuse("level: expected a KEEL_LOG_ level, got {}", level);
    result = to_handle<keel_subscription>(make<Logger>(level, required(callback, "callback"), user));
  });
}

keel_status keel_device_subscribe(keel_device_callback_fn callback, void* user,
                                  keel_subscription** out_subscription) noexcept {
  return guard([&] {
    keel_subscription*& result = cleared(out_subscription, "out_subscription");
    result = to_handle<keel_subscription>(make<Subscription>(required(callback, "callback"), user));
  });
}

keel_status keel_subscription_retain(keel_subscription* subscription) noexcept {
  return retain_handle(subscription, Kind::subscription, "subscription");
}

keel_status keel_subscription_release(keel_subscription* subscription) noexcept {
  return release_handle(subscription, Kind::subscription, "subscription");
}
