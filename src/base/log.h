// Messages for the process's loggers, and for stderr if KEEL_LOG asks.
#pragma once

#include <keel/subscription.h>

#include "base/object.h"
#include "base/text.h"

namespace keel {

class Logger final : public Object {
 public:
  static constexpr Kind kKind = Kind::subscription;
  Logger(int32_t level, keel_log_fn write, void* user);
  ~Logger() override;

  void offer(int32_t level, const char* message) const {
    if (level <= level_) write_(user_, level, message);
  }

 private:
  int32_t level_;
  keel_log_fn write_;
  void* user_;
};

void log_packed(int32_t level, fmt::string_view pattern, fmt::format_args args) noexcept;

template <class... Args>
void log(int32_t level, fmt::format_string<Args...> pattern, Args&&... args) noexcept {
  log_packed(level, pattern, fmt::make_format_args(args...));
}

// Refuses a KEEL_LOG that names no level.
void check_log_setting();
void unload_log() noexcept;

}  // namespace keel
