#include "api/facade.h"
#include "base/log.h"

using namespace keel;

keel_status keel_logger_create(int32_t level, keel_log_fn write, void* user, keel_logger** out_logger) noexcept {
  return guard([&] {
    keel_logger*& result = cleared(out_logger, "out_logger");
    if (level < KEEL_LOG_ERROR || level > KEEL_LOG_DEBUG) refuse("level: expected a KEEL_LOG_ level, got {}", level);
    result = to_handle<keel_logger>(make<Logger>(level, required(write, "write"), user));
  });
}

keel_status keel_logger_retain(keel_logger* logger) noexcept { return retain_handle(logger, Kind::logger, "logger"); }

keel_status keel_logger_release(keel_logger* logger) noexcept { return release_handle(logger, Kind::logger, "logger"); }
