#include "stand_ins.h"

#include <condition_variable>
#include <exception>
#include <utility>

#include "base/process.h"

namespace keel::ascend {

class StandIns::Thread {
 public:
  Thread() : thread_(start_thread("keel-ascend", [this] { serve(); })) {}
  ~Thread() {
    {
      const std::lock_guard lock(mutex_);
      dismissed_ = true;
    }
    changed_.notify_one();
    thread_.join();
  }
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;

  std::exception_ptr run(const std::function<void()>& body) noexcept {
    std::unique_lock lock(mutex_);
    body_ = &body;
    changed_.notify_one();
    changed_.wait(lock, [&] { return !body_; });
    return std::exchange(failure_, nullptr);
  }

 private:
  void serve() noexcept {
    std::unique_lock lock(mutex_);
    for (;;) {
      changed_.wait(lock, [&] { return body_ || dismissed_; });
      if (dismissed_) return;
      try {
        (*body_)();
      } catch (...) {
        failure_ = std::current_exception();
      }
      body_ = nullptr;
      changed_.notify_one();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  const std::function<void()>* body_ = nullptr;
  std::exception_ptr failure_;
  bool dismissed_ = false;
  std::thread thread_;
};

StandIns::StandIns() = default;
StandIns::~StandIns() = default;

void StandIns::run(const std::function<void()>& body) {
  std::list<Thread> taken;
  {
    const std::lock_guard lock(mutex_);
    if (!idle_.empty()) taken.splice(taken.begin(), idle_, idle_.begin());
  }
  const std::exception_ptr failure = (taken.empty() ? taken.emplace_back() : taken.front()).run(body);
  {
    const std::lock_guard lock(mutex_);
    idle_.splice(idle_.begin(), taken);
  }
  if (failure) std::rethrow_exception(failure);
}

void StandIns::dismiss() noexcept {
  std::list<Thread> leaving;
  const std::lock_guard lock(mutex_);
  leaving.swap(idle_);
}

// The plugin has its own copy of start_thread(), and none of its threads is a caller's.
bool StandIns::is_this_thread_one() noexcept { return on_keel_thread(); }

}  // namespace keel::ascend
