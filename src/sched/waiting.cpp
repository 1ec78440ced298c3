#include "sched/waiting.h"

#include <algorithm>

#include "base/small_array.h"
#include "sched/command.h"
#include "sched/spin.h"

namespace keel {
namespace {

using Pace = Poller::Pace;

class Alarm {
 public:
  struct Wire final : Completion::Watcher {
    void on_end() noexcept override { alarm->ring(); }
    Alarm* alarm = nullptr;
  };

  void sleep(Deadline deadline) {
    std::unique_lock lock(mutex_);
    while (!rung_ && !deadline.passed()) deadline.sleep(changed_, lock);
  }

 private:
  void ring() noexcept {
    {
      const std::lock_guard lock(mutex_);
      rung_ = true;
    }
    changed_.notify_one();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  bool rung_ = false;
};

bool any_ended(std::span<Event* const> events) noexcept {
  return std::ranges::any_of(events, [](const Event* event) { return event && event->completion().ended(); });
}

std::span<Poller*> distinct_pollers(std::span<Event* const> events, std::span<Poller*> room) {
  size_t count = 0;
  for (const Event* event : events) {
    Poller* const poller = event ? event->poller() : nullptr;
    if (poller && (count == 0 || room[count - 1] != poller)) room[count++] = poller;
  }
  const std::span<Poller*> found = room.first(count);
  if (count <= 2) return found;
  std::ranges::sort(found);
  return found.first(count - std::ranges::unique(found).size());
}

Pace poll_all(std::span<Poller* const> pollers) noexcept {
  Pace result = Pace::idle;
  for (Poller* poller : pollers) {
    if (const Pace pace = poller->poll(); result != Pace::moved && pace != Pace::idle) result = pace;
  }
  return result;
}

void sleep_until_any(std::span<Event* const> events, Deadline deadline) {
  Alarm alarm;
  const SmallArray<Alarm::Wire, 4> wires(events.size());
  const Urgency* const urgency = callback_urgency();
  std::vector<Loan> loans(urgency ? events.size() : 0);
  for (size_t i = 0; i < events.size(); ++i) {
    if (events[i] && urgency) events[i]->lend(loans[i], *urgency);
    wires[i].alarm = &alarm;
    if (events[i]) events[i]->completion().watch(wires[i]);
  }
  if (!any_ended(events)) alarm.sleep(deadline);
  for (size_t i = 0; i < events.size(); ++i) {
    if (events[i]) events[i]->completion().unwatch(wires[i]);
    if (events[i] && urgency) events[i]->recall(loans[i]);
  }
}

}  // namespace

bool await_any(std::span<Event* const> events, Deadline deadline) {
  if (any_ended(events)) return true;
  const SmallArray<Poller*, 4> room(events.size());
  const std::span<Poller*> pollers = distinct_pollers(events, room.items());
  for (Spin spin(deadline); !pollers.empty();) {
    const Pace pace = poll_all(pollers);
    if (any_ended(events)) return true;
    if (deadline.ns() == 0 || !spin.goes_on(pace)) break;
  }
  if (deadline.passed()) return false;
  for (Poller* poller : pollers) poller->leave();
  sleep_until_any(events, deadline);
  return any_ended(events);
}

}  // namespace keel
