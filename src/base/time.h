// The monotonic clock, and deadlines on it.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace keel {

inline int64_t now_ns() noexcept {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

class Deadline {
 public:
  static Deadline never() noexcept { return Deadline(INT64_MAX); }
  static Deadline at(int64_t ns) noexcept { return Deadline(ns); }
  // A negative timeout is for ever.
  static Deadline after(int64_t timeout_ns) noexcept {
    int64_t ns = 0;
    if (timeout_ns == 0) return Deadline(0);
    return timeout_ns < 0 || __builtin_add_overflow(now_ns(), timeout_ns, &ns) ? never() : Deadline(ns);
  }

  [[nodiscard]] int64_t ns() const noexcept { return ns_; }
  [[nodiscard]] bool finite() const noexcept { return ns_ != INT64_MAX; }
  [[nodiscard]] bool passed() const noexcept { return finite() && now_ns() >= ns_; }
  // As a timeout of the C interface.
  [[nodiscard]] int64_t remaining() const noexcept { return finite() ? std::max<int64_t>(ns_ - now_ns(), 0) : -1; }

  // Sleeps until `changed` is notified or the deadline comes.
  void sleep(std::condition_variable& changed, std::unique_lock<std::mutex>& lock) const {
    if (finite()) {
      changed.wait_until(lock, std::chrono::steady_clock::time_point(std::chrono::nanoseconds(ns_)));
    } else {
      changed.wait(lock);
    }
  }

 private:
  explicit Deadline(int64_t ns) noexcept : ns_(ns) {}
  int64_t ns_;
};

}  // namespace keel
