#include "drivers/host/crew.h"

#include <sched.h>

#include <algorithm>
#include <utility>

#include "base/futex.h"
#include "base/process.h"

namespace keel::host {
namespace {

// Longer than a tile, so that a thread stays awake through a graph; a wake-up takes tens of microseconds.
constexpr int64_t kSpinNs = 200'000;
constexpr int kOfferFetches = 8;  // They take about as long as another core needs to answer.

}  // namespace

Crew::Crew(int32_t lanes, bool moves) : lanes_(lanes), squads_(divide_up(lanes, kSquadLanes)), cores_(lanes, moves) {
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

void Crew::await_news(Hand& hand, uint32_t seen) noexcept {
  const Deadline give_up = Deadline::after(kSpinNs);
  for (uint32_t spins = 1; news_.load(std::memory_order_acquire) == seen; ++spins) {
    if (lanes_[hand.lane].unclaimed.load(std::memory_order_relaxed) > 0) return;
    if (take_offer()) {
      if (start_next_phase(hand.lane)) work(hand, 1);
      return;
    }
    if (hand.upcoming.fetch()) continue;
    relax();
    if (spins % 64 != 0) continue;
    if (gentle_.load(std::memory_order_relaxed)) sched_yield();
    if (!give_up.passed()) continue;
    sleepers_.fetch_add(1);
    futex_wait(news_, seen, Deadline::never(), Sharing::threads);
    sleepers_.fetch_sub(1);
    cores_.look(hand.lane);
  }
}

void Crew::help(int32_t lane) noexcept {
  Hand hand{lane};
  for (uint32_t seen = news_.load(); !dismissed_.load(); seen = news_.load()) {
    work(hand, 0);
    await_news(hand, seen);
  }
}

void Crew::run(Job& job) noexcept {
  Hand hand{0};
  job_ = &job;
  job_over_.store(false, std::memory_order_relaxed);
  gentle_.store(false, std::memory_order_relaxed);
  cores_.look(0);
  open_phase(0);
  work(hand, 1);
  for (uint32_t seen = news_.load(); !job_over_.load(std::memory_order_acquire); seen = news_.load()) {
    work(hand, 0);
    await_news(hand, seen);
  }
}

// The caller is left holding one count of its squad's, so the phase cannot end while it is still being opened.
void Crew::open_phase(int32_t own) noexcept {
  int64_t busy_squads = 0;
  for (int32_t first = 0; first < lanes(); first += kSquadLanes) {
    int64_t total = own / kSquadLanes == first / kSquadLanes ? 1 : 0;
    for (int32_t index = first; index < std::min(first + kSquadLanes, lanes()); ++index)
      total += job_->remaining(index).count();
    squads_[first / kSquadLanes].unfinished.store(total, std::memory_order_relaxed);
    busy_squads += total > 0 ? 1 : 0;
  }
  if (squads_.size() > 1) all_squads_.unfinished.store(busy_squads, std::memory_order_relaxed);
  for (int32_t index = 0; index < lanes(); ++index) {
    const TileRange tiles = job_->take(index);
    lanes_[index].end = tiles.end;
    lanes_[index].unclaimed.store(tiles.count(), std::memory_order_release);
  }
  announce();
}

// For tiles that began in the squad of this lane. True if they were the last of the phase.
bool Crew::report(int32_t lane, int64_t tiles) noexcept {
  if (tiles == 0 || squads_[lane / kSquadLanes].unfinished.fetch_sub(tiles, std::memory_order_acq_rel) != tiles)
    return false;
  return squads_.size() == 1 || all_squads_.unfinished.fetch_sub(1, std::memory_order_acq_rel) == 1;
}

// The caller has a tile still to report, so this cannot end the phase.
void Crew::put_back_unclaimed() noexcept {
  gentle_.store(true, std::memory_order_relaxed);
  for (int32_t index = 0; index < lanes(); ++index) {
    Lane& lane = lanes_[index];
    const int64_t count = lane.unclaimed.exchange(0, std::memory_order_acquire);
    if (count <= 0) continue;
    job_->put_back(index, {lane.end - count, lane.end});
    report(index, count);
  }
}

// `held` counts tiles that this thread has run and not yet reported, which it does as it leaves a squad. True if it has
// ended the phase.
bool Crew::run_tiles(Hand& hand, int64_t held) noexcept {
  int32_t index = hand.lane;
  for (int32_t step = 0; step < lanes(); ++step) {
    Lane& lane = lanes_[index];
    while (lane.unclaimed.load(std::memory_order_relaxed) > 0) {
      if (cores_.is_due(hand.lane)) {
        if (report(index, std::exchange(held, 0))) return true;
        cores_.look(hand.lane);
      }
      const int64_t unclaimed = lane.unclaimed.fetch_sub(1, std::memory_order_acquire);
      if (unclaimed <= 0) break;
      hand.upcoming = {job_->next_weights(), hand.lane, lanes()};
      job_->run(lane.end - unclaimed, hand.lane);
      ++held;
      if (job_->must_stop()) put_back_unclaimed();
    }
    const int32_t next = index + 1 < lanes() ? index + 1 : 0;
    if (next / kSquadLanes != index / kSquadLanes && report(index, std::exchange(held, 0))) return true;
    index = next;
  }
  return report(index, held);
}

bool Crew::take_offer() noexcept {
  return offered_.load(std::memory_order_relaxed) && offered_.exchange(false, std::memory_order_acquire);
}

// Between two products, one thread runs the small steps while the others fetch weights. Were that always the thread
// that ends a phase, it would be last in every one, and the others' head start would be wasted. True if another took
// it on. In a large crew too many would answer.
bool Crew::hand_over(Hand& hand) noexcept {
  if (squads_.size() > 1 || !hand.upcoming.fetch()) return false;
  offered_.store(true, std::memory_order_release);
  for (int i = 0; i < kOfferFetches; ++i) hand.upcoming.fetch();
  return !take_offer();
}

// False if the job is over.
bool Crew::start_next_phase(int32_t own) noexcept {
  if (job_->advance(own)) {
    open_phase(own);
    return true;
  }
  gentle_.store(true, std::memory_order_relaxed);
  job_over_.store(true, std::memory_order_release);
  announce();
  return false;
}

void Crew::work(Hand& hand, int64_t held) noexcept {
  while (run_tiles(hand, held) && !hand_over(hand) && start_next_phase(hand.lane)) held = 1;
}

void Crews::run(Job& job, int32_t lanes, bool moves) {
  const auto suits = [&](const Crew& crew) { return crew.lanes() == lanes && crew.moves() == moves; };
  std::list<Crew> borrowed;
  std::unique_lock lock(mutex_);
  if (const auto idle = std::ranges::find_if(idle_, suits); idle != idle_.end()) {
    borrowed.splice(borrowed.end(), idle_, idle);
  }
  lock.unlock();
  if (borrowed.empty()) borrowed.emplace_back(lanes, moves);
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
