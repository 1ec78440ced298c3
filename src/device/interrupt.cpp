#include "device/interrupt.h"

#include "base/error.h"

namespace keel {
namespace {

thread_local int32_t questions_under_way = 0;

}  // namespace

void Interrupt::set(keel_interrupt_fn function, void* user) {
  const std::lock_guard lock(mutex_);
  function_ = function;
  user_ = user;
  set_.store(function != nullptr, std::memory_order_relaxed);
}

bool Interrupt::is_being_asked() noexcept { return questions_under_way > 0; }

bool Interrupt::Clock::fires() {
  if (!next().passed()) return false;
  due_ns_ = 0;
  std::unique_lock lock(interrupt_.mutex_);
  const keel_interrupt_fn function = interrupt_.function_;
  void* const user = interrupt_.user_;
  lock.unlock();
  int32_t answer = 1;  // One that throws has answered too.
  ++questions_under_way;
  guard([&] { answer = function ? function(user) : 0; });
  --questions_under_way;
  return answer != 0;
}

void Interrupt::Clock::fail() { keel::fail(KEEL_CANCELLED, "the call was interrupted"); }

}  // namespace keel
