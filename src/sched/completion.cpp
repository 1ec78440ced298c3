#include "sched/completion.h"

namespace keel {

void Completion::watch(Watcher& watcher) noexcept {
  const std::lock_guard lock(mutex_);
  watcher.previous_ = nullptr;
  watcher.next_ = watchers_.load(std::memory_order_relaxed);
  if (watcher.next_) watcher.next_->previous_ = &watcher;
  watchers_.store(&watcher);
}

void Completion::unwatch(Watcher& watcher) noexcept {
  const std::lock_guard lock(mutex_);
  if (watcher.next_) watcher.next_->previous_ = watcher.previous_;
  if (watcher.previous_) {
    watcher.previous_->next_ = watcher.next_;
  } else {
    watchers_.store(watcher.next_);
  }
}

void Completion::tell_watchers() noexcept {
  if (!watched()) return;
  const std::lock_guard lock(mutex_);
  for (Watcher* watcher = watchers_.load(); watcher; watcher = watcher->next_) watcher->on_end();
}

}  // namespace keel
