// The user's way to end a call that has no timeout, as when Ctrl-C is pressed.
#pragma once

#include <keel/device.h>

#include <atomic>
#include <memory>
#include <mutex>

#include "base/time.h"

namespace keel {

class Interrupt {
 public:
  void set(keel_interrupt_fn function, keel_release_fn release, void* user);
  [[nodiscard]] bool is_set() const noexcept { return set_.load(std::memory_order_relaxed); }
  // Whether this thread is in such a function, and so in the middle of some call.
  static bool is_being_asked() noexcept;

  // Asks at intervals during one call. The first interval starts when it is first wanted.
  class Clock {
   public:
    explicit Clock(const Interrupt& interrupt) noexcept : interrupt_(interrupt) {}

    // When to ask next, or `limit` if that is sooner.
    [[nodiscard]] Deadline next(Deadline limit = Deadline::never()) noexcept {
      if (!interrupt_.is_set()) return limit;
      if (due_ns_ == 0) due_ns_ = now_ns() + kIntervalNs;
      return Deadline::at(std::min(due_ns_, limit.ns()));
    }
    // These ask if it is time. The caller holds no lock.
    [[nodiscard]] bool fires();
    void check() {
      if (fires()) fail();
    }
    [[noreturn]] static void fail();

   private:
    static constexpr int64_t kIntervalNs = 250'000'000;

    const Interrupt& interrupt_;
    int64_t due_ns_ = 0;
  };

 private:
  struct Hook;

  mutable std::mutex mutex_;
  std::atomic<bool> set_{false};
  std::shared_ptr<const Hook> hook_;  // A thread that is asking holds it too.
};

}  // namespace keel
