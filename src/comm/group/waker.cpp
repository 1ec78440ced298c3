#include "comm/group/waker.h"

#include "base/process.h"

namespace keel::comm {

Waker::~Waker() {
  if (!thread_.joinable()) return;
  change(std::nullopt);
  thread_.join();
}

void Waker::watch(Post::Awaited awaited, Deadline deadline) {
  if (!thread_.joinable()) thread_ = start_thread("keel-group", [this] { run(); });
  change(Watch{awaited, deadline});
}

void Waker::change(std::optional<Watch> watch) noexcept {
  std::unique_lock lock(mutex_);
  watch_ = watch;
  ++changes_;
  const bool asleep = asleep_;
  lock.unlock();
  asleep ? post_.neighbours().rouse() : changed_.notify_one();
}

void Waker::run() noexcept {
  std::unique_lock lock(mutex_);
  for (uint64_t seen = 0;;) {
    changed_.wait(lock, [&] { return changes_ != seen; });
    seen = changes_;
    if (!watch_) return;
    const Watch watch = *watch_;
    asleep_ = true;
    lock.unlock();
    post_.sleep(watch.awaited, watch.deadline, [&] { return changes_ != seen; });
    lock.lock();
    asleep_ = false;
    if (changes_ != seen) continue;
    lock.unlock();
    engine_.wake();
    lock.lock();
  }
}

}  // namespace keel::comm
