// The end of something asynchronous: it comes once, has a result, and can be watched.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "base/error.h"

namespace keel {

class Completion {
 public:
  // Watches one completion at a time.
  class Watcher {
   public:
    // Called once, under the completion's lock, by a thread that holds no engine's.
    virtual void on_end() noexcept = 0;

   protected:
    ~Watcher() = default;

   private:
    friend Completion;
    Watcher* previous_ = nullptr;
    Watcher* next_ = nullptr;
  };

  [[nodiscard]] bool ended() const noexcept { return ended_.load(); }
  [[nodiscard]] bool watched() const noexcept { return watchers_.load() != nullptr; }

  // Check `ended` afterwards: a watcher that comes late may not be called. Not under an engine's lock.
  void watch(Watcher& watcher) noexcept;
  // Follows every `watch`. When it returns, the watcher is not being called and never will be.
  void unwatch(Watcher& watcher) noexcept;

  // The caller keeps this object alive meanwhile.
  void end() noexcept {
    mark_ended();
    tell_watchers();
  }
  // The two halves of `end`, for one who holds an engine's lock during the first.
  void mark_ended() noexcept { ended_.store(true); }
  void tell_watchers() noexcept;

  std::optional<Error> error;  // Set before the end, and from then on anyone's to read.

 private:
  std::atomic<bool> ended_{false};
  std::atomic<Watcher*> watchers_{nullptr};
  std::mutex mutex_;
};

}  // namespace keel
