#include "sched/workers.h"

#include "base/log.h"
#include "base/process.h"

namespace keel {
namespace {

// Each callback in progress holds a thread. Past this many, tasks wait for one to come free.
constexpr size_t kMostThreads = 1024;

}  // namespace

void Workers::Shift::sleep(std::unique_lock<std::mutex>& lock, Deadline deadline) {
  --searching;
  ++sleeping;
  while (woken == 0 && !over && !deadline.passed()) deadline.sleep(bell, lock);
  if (woken > 0) {
    --woken;
  } else {
    --sleeping;
    ++searching;
  }
}

void Workers::Shift::linger(uint64_t summons_seen, int64_t ns) const noexcept {
  const Deadline deadline = Deadline::after(ns);
  while (summons.load(std::memory_order_relaxed) == summons_seen && !deadline.passed()) relax();
}

void Workers::start() {
  if (!shift_) shift_ = std::make_unique<Shift>();
  shift_->threads.reserve(shift_->threads.size() + 1);
  shift_->threads.push_back(start_thread("keel-queue", [this, shift = shift_.get()] { serve_(*shift); }));
  ++shift_->searching;
}

void Workers::summon() noexcept {
  if (shift_ && shift_->searching > 0) {
    shift_->summons.fetch_add(1, std::memory_order_relaxed);
  } else if (shift_ && shift_->sleeping > 0) {
    --shift_->sleeping;
    ++shift_->searching;
    ++shift_->woken;
    shift_->bell.notify_one();
  } else if (!shift_ || shift_->threads.size() < kMostThreads) {
    try {
      start();
    } catch (const std::exception& error) {
      log(KEEL_LOG_WARNING, "a task must wait for a thread to come free: {}", error.what());
    }
  }
}

void Workers::dismiss(std::unique_lock<std::mutex>& lock) noexcept {
  const std::unique_ptr<Shift> shift = std::move(shift_);
  if (shift) shift->over = true;
  lock.unlock();
  if (!shift) return;
  shift->bell.notify_all();
  for (std::thread& thread : shift->threads) thread.join();
}

}  // namespace keel
