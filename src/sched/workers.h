// An engine's own threads, started as tasks need them. Every call is made under the engine's lock.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "base/time.h"

namespace keel {

class Workers {
 public:
  // The threads between one start and the dismissal that follows. A new shift may begin while the last is being joined.
  struct Shift {
    // Until summoned or dismissed, or the deadline.
    void sleep(std::unique_lock<std::mutex>& lock, Deadline deadline);
    // Spins, without the lock, for so long or until summoned.
    void linger(uint64_t summons_seen, int64_t ns) const noexcept;

    int32_t searching = 0;  // Awake, and sure to look for a task before sleeping.
    int32_t sleeping = 0;
    int32_t woken = 0;
    bool over = false;
    std::condition_variable bell;
    std::vector<std::thread> threads;
    alignas(64) std::atomic<uint64_t> summons{0};
  };

  explicit Workers(std::function<void(Shift&)> serve) : serve_(std::move(serve)) {}

  // Called before accepting work, when a lack of threads can still be reported.
  void ensure_one() {
    if (!shift_ || shift_->threads.empty()) start();
  }
  // Makes sure that some thread will look for a task.
  void summon() noexcept;
  // Unlocks `lock`, and joins the threads.
  void dismiss(std::unique_lock<std::mutex>& lock) noexcept;

 private:
  void start();

  std::function<void(Shift&)> serve_;
  std::unique_ptr<Shift> shift_;
};

}  // namespace keel
