#include "base/log.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <mutex>
#include <vector>

#include "base/error.h"
#include "base/settings.h"

namespace keel {
namespace {

constexpr std::array<const char*, 5> kLevelNames = {"off", "error", "warning", "info", "debug"};

// -1 if the setting names no level.
int32_t level_of_setting() {
  const std::string name = choice_setting("KEEL_LOG");
  if (name.empty()) return 0;
  const auto* found = std::ranges::find(kLevelNames, name);
  return found == kLevelNames.end() ? -1 : static_cast<int32_t>(found - kLevelNames.begin());
}

struct Listeners {
  std::mutex mutex;
  std::vector<const Logger*> loggers;
  int32_t stderr_level = level_of_setting();
};

constinit PerProcess<Listeners> listeners;

}  // namespace

Logger::Logger(int32_t level, keel_log_fn write, void* user)
    : Object(kKind), level_(level), write_(write), user_(user) {
  Listeners& all = listeners.get();
  const std::lock_guard lock(all.mutex);
  all.loggers.push_back(this);
}

Logger::~Logger() {
  Listeners& all = *listeners.peek();
  const std::lock_guard lock(all.mutex);
  std::erase(all.loggers, this);
}

void log_packed(int32_t level, fmt::string_view pattern, fmt::format_args args) noexcept {
  try {
    level = std::clamp(level, KEEL_LOG_ERROR, KEEL_LOG_DEBUG);
    Listeners& all = listeners.get();
    const std::lock_guard lock(all.mutex);
    if (all.loggers.empty() && level > all.stderr_level) return;
    std::string line = format_packed(pattern, args);
    // Names in a message come from users, and must not forge lines or steer a terminal.
    std::ranges::replace_if(line, [](unsigned char letter) { return letter < ' '; }, ' ');
    if (level <= all.stderr_level) (void)std::fprintf(stderr, "keel: %s: %s\n", kLevelNames[level], line.c_str());
    for (const Logger* logger : all.loggers) logger->offer(level, line.c_str());
  } catch (...) {  // NOLINT(bugprone-empty-catch): losing a message must not fail the work that it describes.
  }
}

void check_log_setting() {
  if (level_of_setting() < 0) {
    refuse("KEEL_LOG: expected off, error, warning, info or debug, got '{}'", setting("KEEL_LOG"));
  }
}

void unload_log() noexcept {
  if (const Listeners* all = listeners.peek(); all && all->loggers.empty()) listeners.destroy();
}

}  // namespace keel
