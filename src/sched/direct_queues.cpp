#include "sched/direct_queues.h"

#include <algorithm>
#include <cstring>

namespace keel {

DirectQueues::Lease::Lease(DirectQueues& queues, int64_t workspace_bytes) : Lease(queues.take(workspace_bytes)) {
  if (workspace_bytes <= seat_.workspace_bytes.load(std::memory_order_relaxed)) return;
  queues.engine_.reserve(queue(), workspace_bytes);
  seat_.workspace_bytes.store(queue().workspace_bytes.load(), std::memory_order_relaxed);
}

DirectQueues::~DirectQueues() {
  for (const Seat& seat : seats_) {
    if (seat.queue) engine_.release(*seat.queue);
  }
}

DirectQueues::Seat& DirectQueues::take(int64_t workspace_bytes) {
  const std::thread::id self = std::this_thread::get_id();
  enum Choice : uint8_t { kOwn, kRoomy, kAny };
  for (const Choice choice : {kOwn, kRoomy, kAny}) {
    for (Seat* seat = first_.load(std::memory_order_acquire); seat; seat = seat->next) {
      const bool own = seat->user.load(std::memory_order_relaxed) == self;
      const bool roomy = seat->workspace_bytes.load(std::memory_order_relaxed) >= workspace_bytes;
      if ((choice == kOwn && !own) || (choice != kAny && !roomy)) continue;
      if (seat->taken.exchange(true, std::memory_order_acquire)) continue;
      if (!own) seat->user.store(self, std::memory_order_relaxed);
      return *seat;
    }
  }
  return add();
}

DirectQueues::Seat& DirectQueues::add() {
  const std::lock_guard lock(mutex_);
  device_.check_open();
  std::list<Seat> made(1);
  Seat& seat = made.front();
  seat.queue = make<Queue>(device_, QueueOptions{.terms = terms_, .name = "direct calls", .synchronous = true});
  engine_.add(*seat.queue);
  seat.next = first_.load(std::memory_order_relaxed);
  seat.index = seats_.size();
  seat.user = std::this_thread::get_id();
  seats_.splice(seats_.end(), made);
  first_.store(&seat, std::memory_order_release);
  return seat;
}

Terms DirectQueues::terms() {
  const std::lock_guard lock(mutex_);
  return terms_;
}

void DirectQueues::configure(const TermsChange& change) {
  const std::lock_guard lock(mutex_);
  change.apply_to(terms_);
  for (const Seat& seat : seats_) {
    if (seat.queue) engine_.configure(*seat.queue, change);
  }
}

void DirectQueues::reserve(size_t count, int64_t workspace_bytes, bool touch) {
  // Those that are ready are left alone, since a caller who found one taken would have to make another.
  size_t ready = 0;
  for (const Seat* seat = first_.load(std::memory_order_acquire); seat; seat = seat->next) {
    ready += seat->workspace_bytes.load(std::memory_order_relaxed) >= workspace_bytes ? 1 : 0;
  }
  if (ready >= count) return;
  for (std::list<Lease> leases; leases.size() < count;) {
    const Ref<Storage>& workspace = leases.emplace_back(*this, workspace_bytes).queue().workspace;
    if (touch && workspace) std::memset(workspace->memory(), 0, workspace->bounds().high);
  }
}

bool DirectQueues::close_free_seats() {
  const std::lock_guard lock(mutex_);
  for (Seat& seat : seats_) {
    if (!seat.queue || seat.taken.exchange(true, std::memory_order_acquire)) continue;
    engine_.release(*std::exchange(seat.queue, {}));
  }
  const bool closed = std::ranges::none_of(seats_, [](const Seat& seat) { return bool(seat.queue); });
  if (closed) summons_.reset();
  if (!closed && !summons_) summons_.emplace(engine_);
  return closed;
}

// A call ends without a system call, and so tells nobody.
bool DirectQueues::close(Deadline deadline) {
  constexpr std::chrono::microseconds kLookAgain(50);
  while (!close_free_seats()) {
    if (deadline.passed()) return false;
    std::this_thread::sleep_for(kLookAgain);
  }
  return true;
}

}  // namespace keel
