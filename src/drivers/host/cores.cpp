#include "drivers/host/cores.h"

#include <sched.h>

#include <algorithm>
#include <span>

namespace keel::host {
namespace {

constexpr int64_t kLookIntervalNs = 1'000'000;

}  // namespace

void Cores::look(int32_t lane) noexcept {
  Seat& own = seats_[lane];
  const int32_t core = sched_getcpu();
  const auto is_here = [&](const Seat& seat) { return seat.core.load(std::memory_order_relaxed) == core; };
  own.core.store(core, std::memory_order_relaxed);
  if (moves_ && std::ranges::any_of(std::span(seats_).first(lane), is_here)) {
    move_to_free_core();
    own.core.store(sched_getcpu(), std::memory_order_relaxed);
  }
  own.next_look_ns = now_ns() + kLookIntervalNs;
}

// Narrowing a thread's affinity moves it at once. It is then widened again, unless somebody has set it meanwhile.
void Cores::move_to_free_core() const noexcept {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  cpu_set_t wanted = allowed;
  for (const Seat& seat : seats_) CPU_CLR(seat.core.load(std::memory_order_relaxed), &wanted);
  if (CPU_COUNT(&wanted) == 0 || sched_setaffinity(0, sizeof wanted, &wanted) != 0) return;
  cpu_set_t present;
  if (sched_getaffinity(0, sizeof present, &present) == 0 && CPU_EQUAL(&present, &wanted))
    sched_setaffinity(0, sizeof allowed, &allowed);
}

}  // namespace keel::host
