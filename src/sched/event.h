// What a keel_event is: the user's hold on a command, or on anything else that ends.
#pragma once

#include "base/object.h"
#include "base/time.h"
#include "sched/completion.h"

namespace keel {

class Facts;
struct Loan;
struct Urgency;

// Work that a waiting thread can do itself, sooner than another thread could be woken for it.
class Poller {
 public:
  enum class Pace : uint8_t {
    idle,
    moved,
    crowded,  // Idle, and whoever is awaited needs this core.
  };

  // Does a short stretch of the work.
  virtual Pace poll() noexcept = 0;
  // Nobody is going to poll for now, so the work's own thread should take over at once.
  virtual void leave() noexcept = 0;

 protected:
  ~Poller() = default;
};

// None of these is called under an engine's lock.
class Event : public Object {
 public:
  static constexpr Kind kKind = Kind::event;

  // It ends whether or not anyone calls `await`.
  [[nodiscard]] virtual Completion& completion() const noexcept = 0;
  // False if the deadline comes first. The caller may do some of the work.
  [[nodiscard]] virtual bool await(Deadline deadline) = 0;
  // Asks for an early end, with KEEL_CANCELLED.
  virtual void cancel() noexcept = 0;

  // Work that a scheduler holds back takes on the urgency of whoever waits for it, until the loan is recalled.
  virtual void lend(Loan& /*loan*/, const Urgency& /*urgency*/) noexcept {}
  virtual void recall(Loan& /*loan*/) noexcept {}

  // Once it has ended, if it keeps them.
  virtual void add_times(Facts& /*facts*/) const {}

  // It lasts as long as the event.
  [[nodiscard]] virtual Poller* poller() const noexcept { return nullptr; }
  // For one who will learn of the end by watching the completion.
  void leave() const noexcept {
    if (Poller* const work = poller(); work && !completion().ended()) work->leave();
  }

  // Like `await`, and then throws the failure.
  [[nodiscard]] bool wait(Deadline deadline) {
    const Completion& end = completion();
    if (!end.ended() && !await(deadline)) return false;
    if (end.error) throw Error(*end.error);
    return true;
  }

 protected:
  Event() noexcept : Object(kKind) {}
};

}  // namespace keel
