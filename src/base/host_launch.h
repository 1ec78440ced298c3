// What the core may ask of the built-in driver's launches, and of no plugin's.
#pragma once

#include <cstdint>

namespace keel {

// Among a launch's flags: at the first phase that other threads would share, stop and give KEEL_LAUNCH_BLOCKED.
inline constexpr uint64_t kLaunchSolo = uint64_t{1} << 63;
// Report each step's time before the next begins, since the core then reads values that may be overwritten.
inline constexpr uint64_t kReportEachStep = uint64_t{1} << 62;

}  // namespace keel
