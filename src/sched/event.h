// What a keel_event is: the user's hold on a command, or on anything else that ends.
#pragma once

#include "base/object.h"
#include "base/time.h"
#include "sched/completion.h"

namespace keel {

struct Loan;
struct Urgency;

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
