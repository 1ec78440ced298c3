// Threads that call CANN for a caller who has no context. CANN can give a thread one but never take it away, and
// torch_npu reads a thread's current device from it.
#pragma once

#include <functional>
#include <list>
#include <mutex>

namespace keel::ascend {

class StandIns {
 public:
  StandIns();
  ~StandIns();

  // Waits while an idle thread, or a new one, runs `body`. Passes on what that throws.
  void run(const std::function<void()>& body);
  // Joins those that are idle.
  void dismiss() noexcept;
  [[nodiscard]] static bool is_this_thread_one() noexcept;

 private:
  class Thread;
  std::mutex mutex_;
  std::list<Thread> idle_;
};

}  // namespace keel::ascend
