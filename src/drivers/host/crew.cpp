#include "drivers/host/crew.h"

#include <sched.h>

#include <algorithm>

#include "base/futex.h"
#include "base/process.h"

namespace keel::host {
namespace {

// Longer than a tile, so that a thread stays awake through a graph; a wake-up takes tens of microseconds.
constexpr int64_t kSpinNs = 200'000;

}  // namespace

Crew::Crew(int32_t lanes) : lanes_(lanes) {
  threads_.reserve(lanes - 1);
  try {
    for (int32_t lane = 1; lane < lanes; ++lane)
      threads_.push_back(start_thread("keel-tile", [this, lane] { help(lane); }));
  } catch (...) {
    dismiss();
    throw;
  }
}

void Crew::dismiss() noexcept {
  dismissed_.store(true);
  announce();
  for (std::thread& thread : threads_) thread.join();
}

void Crew::announce() noexcept {
  news_.fetch_add(1);
  if (sleepers_.load() > 0) futex_wake(news_, Sharing::threads);
}

void Crew::await_news(uint32_t seen) noexcept {
  const Deadline give_up = Deadline::after(kSpinNs);
  for (uint32_t spins = 1; news_.load(std::memory_order_acquire) == seen; ++spins) {
    relax();
    if (spins % 64 != 0) continue;
    if (gentle_.load(std::memory_order_relaxed)) sched_yield();
    if (!give_up.passed()) continue;
    sleepers_.fetch_add(1);
    futex_wait(news_, seen, Deadline::never(), Sharing::threads);
    sleepers_.fetch_sub(1);
  }
}

void Crew::help(int32_t lane) noexcept {
  for (uint32_t seen = news_.load(); !dismissed_.load(); seen = news_.load()) {
    work(lane, 0);
    await_news(seen);
  }
}

void Crew::run(Job& job) noexcept {
  job_ = &job;
  job_over_.store(false, std::memory_order_relaxed);
  gentle_.store(false, std::memory_order_relaxed);
  open_phase();
  work(0, 1);
  for (uint32_t seen = news_.load(); !job_over_.load(std::memory_order_acquire); seen = news_.load()) {
    work(0, 0);
    await_news(seen);
  }
}

// The caller is left holding one count of `unfinished_`, so the phase cannot end while it is still being opened.
void Crew::open_phase() noexcept {
  int64_t total = 1;
  for (int32_t index = 0; index < lanes(); ++index) total += job_->remaining(index).count();
  unfinished_.store(total, std::memory_order_relaxed);
  for (int32_t index = 0; index < lanes(); ++index) {
    const TileRange tiles = job_->take(index);
    lanes_[index].end = tiles.end;
    lanes_[index].unclaimed.store(tiles.count(), std::memory_order_release);
  }
  announce();
}

int64_t Crew::put_back_unclaimed() noexcept {
  gentle_.store(true, std::memory_order_relaxed);
  int64_t total = 0;
  for (int32_t index = 0; index < lanes(); ++index) {
    Lane& lane = lanes_[index];
    const int64_t count = lane.unclaimed.exchange(0, std::memory_order_acquire);
    if (count <= 0) continue;
    job_->put_back(index, {lane.end - count, lane.end});
    total += count;
  }
  return total;
}

// `held` counts tiles that this thread has dealt with and not yet reported. Reporting once a phase saves contention.
void Crew::work(int32_t own, int64_t held) noexcept {
  for (;; held = 1) {
    for (int32_t step = 0; step < lanes(); ++step) {
      Lane& lane = lanes_[(own + step) % lanes()];
      while (lane.unclaimed.load(std::memory_order_relaxed) > 0) {
        const int64_t unclaimed = lane.unclaimed.fetch_sub(1, std::memory_order_acquire);
        if (unclaimed <= 0) break;
        job_->run(lane.end - unclaimed, own);
        held += 1 + (job_->must_stop() ? put_back_unclaimed() : 0);
      }
    }
    if (held == 0 || unfinished_.fetch_sub(held, std::memory_order_acq_rel) != held) return;
    if (!job_->advance(own)) break;
    open_phase();
  }
  gentle_.store(true, std::memory_order_relaxed);
  job_over_.store(true, std::memory_order_release);
  announce();
}

void Crews::run(Job& job, int32_t lanes) {
  std::list<Crew> borrowed;
  std::unique_lock lock(mutex_);
  if (const auto idle = std::ranges::find(idle_, lanes, &Crew::lanes); idle != idle_.end()) {
    borrowed.splice(borrowed.end(), idle_, idle);
  }
  lock.unlock();
  if (borrowed.empty()) borrowed.emplace_back(lanes);
  borrowed.front().run(job);
  lock.lock();
  idle_.splice(idle_.begin(), borrowed);
}

void Crews::dismiss_idle() noexcept {
  std::list<Crew> dismissed;
  const std::lock_guard lock(mutex_);
  dismissed.swap(idle_);
}

}  // namespace keel::host
