#include "device/interrupt.h"

#include "base/error.h"

namespace keel {
namespace {

thread_local int32_t questions_under_way = 0;

}  // namespace

struct Interrupt::Hook {
  Hook(keel_interrupt_fn asked, keel_release_fn released, void* given)
      : function(asked), release(released), user(given) {}
  Hook(const Hook&) = delete;
  Hook& operator=(const Hook&) = delete;
  ~Hook() {
    if (release) guard([&] { release(user); });
  }

  keel_interrupt_fn function;
  keel_release_fn release;
  void* user;
};

void Interrupt::set(keel_interrupt_fn function, keel_release_fn release, void* user) {
  auto hook = std::make_shared<const Hook>(function, release, user);  // The old one goes after the lock does.
  const std::lock_guard lock(mutex_);
  hook_.swap(hook);
  set_.store(function != nullptr, std::memory_order_relaxed);
}

bool Interrupt::is_being_asked() noexcept { return questions_under_way > 0; }

bool Interrupt::Clock::fires() {
  if (!next().passed()) return false;
  due_ns_ = 0;
  std::unique_lock lock(interrupt_.mutex_);
  const std::shared_ptr<const Hook> hook = interrupt_.hook_;
  lock.unlock();
  int32_t answer = 1;  // One that throws has answered too.
  ++questions_under_way;
  guard([&] { answer = hook && hook->function ? hook->function(hook->user) : 0; });
  --questions_under_way;
  return answer != 0;
}

void Interrupt::Clock::fail() { keel::fail(KEEL_CANCELLED, "the call was interrupted"); }

}  // namespace keel
