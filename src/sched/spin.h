// Decides how long polling goes on without success, and what happens between polls.
#pragma once

#include <sched.h>

#include "sched/event.h"

namespace keel {

class Spin {
 public:
  using Pace = Poller::Pace;

  explicit Spin(Deadline deadline) noexcept : deadline_(deadline) {}

  [[nodiscard]] bool goes_on(Pace pace) noexcept {
    if (pace == Pace::moved) {
      idle_since_ = 0;
      return !deadline_.passed();
    }
    if (pace == Pace::idle && ++polls_ % kPollsPerClock != 0) {
      relax();
      return true;
    }
    const int64_t now = now_ns();
    if (idle_since_ == 0) idle_since_ = now;
    const int64_t idle = now - idle_since_;
    if (now >= deadline_.ns() || idle > kLongestNs) return false;
    if (pace == Pace::idle && idle < kSelfishNs) return true;
    return now >= contended_until_.load(std::memory_order_relaxed) && yield(now);
  }

 private:
  static constexpr uint32_t kPollsPerClock = 8;
  static constexpr int64_t kSelfishNs = 20'000;
  // Longer than waking a sleeping peer takes, or two sides that had both fallen asleep would do so at every message.
  static constexpr int64_t kLongestNs = 200'000;
  static constexpr int64_t kSlowYieldNs = 500'000;
  static constexpr int64_t kContendedNs = 30'000'000;

  static bool yield(int64_t before) noexcept {
    sched_yield();
    const int64_t after = now_ns();
    if (after - before > kSlowYieldNs) contended_until_.store(after + kContendedNs, std::memory_order_relaxed);
    return true;
  }

  // When yielding may be tried again. Beside a busy stranger each yield costs a whole time slice, and sleeping does
  // not.
  static inline std::atomic<int64_t> contended_until_{0};

  Deadline deadline_;
  int64_t idle_since_ = 0;
  uint32_t polls_ = 0;
};

}  // namespace keel
