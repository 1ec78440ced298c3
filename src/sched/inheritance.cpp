// Urgency passes from a queue that awaits an event to the queue that will end it, which may be another engine's.
//
// No thread holds two engines' locks, so a loan that is out of date is noted, and brought up to date on unlocking.
#include "sched/engine.h"

namespace keel {
namespace {

thread_local const Urgency* urgency_of_callback = nullptr;
// In a library that was loaded at run time, a thread's first look at its own variables allocates them.
std::atomic<int32_t> callbacks_under_way{0};

}  // namespace

const Urgency* callback_urgency() noexcept {
  return callbacks_under_way.load(std::memory_order_relaxed) > 0 ? urgency_of_callback : nullptr;
}

void set_callback_urgency(const Urgency* urgency) noexcept {
  urgency_of_callback = urgency;
  callbacks_under_way.fetch_add(urgency ? 1 : -1, std::memory_order_relaxed);
}

void Engine::lend_locked(Queue& queue, uint64_t sequence, Loan& loan, const Urgency& urgency) noexcept {
  if (loan.recalled) return;
  loan.urgency = urgency;
  loan.sequence = sequence;
  if (loan.link) {
    queue.borrowed_until = 0;
  } else {
    loan.next = std::exchange(queue.loans, &loan);
    loan.link = &queue.loans;
    if (loan.next) loan.next->link = &loan.next;
    queue.borrow(loan);
  }
  refresh(queue);
}

void Engine::recall_locked(Queue& queue, Loan& loan) noexcept {
  loan.recalled = true;
  if (!loan.link) return;
  if (loan.next) loan.next->link = loan.link;
  *std::exchange(loan.link, nullptr) = loan.next;
  if (loan.sequence <= queue.completed) return;
  queue.borrowed_until = 0;
  refresh(queue);
}

void Engine::lend(Queue& queue, uint64_t sequence, Loan& loan, const Urgency& urgency) noexcept {
  Turn turn(*this);
  if (sequence > queue.completed) lend_locked(queue, sequence, loan, urgency);
  reschedule();
}

void Engine::recall(Queue& queue, Loan& loan) noexcept {
  Turn turn(*this);
  recall_locked(queue, loan);
  reschedule();
}

void Engine::note_what_is_owed(Queue& queue) noexcept {
  const Urgency owed = queue.held() ? Urgency::none() : queue.urgency;
  if (std::exchange(queue.lent, owed) == owed || std::exchange(queue.owes, true)) return;
  queue.next_owing = std::exchange(owing_, Ref(queue));
}

void Engine::pay_what_is_owed(std::unique_lock<std::mutex>& lock) noexcept {
  if (std::exchange(lending_, true)) return;
  while (owing_) {
    {
      const Ref<Queue> queue = std::exchange(owing_, std::move(owing_->next_owing));
      queue->owes = false;
      const Ref<Errand> errand = queue->parked ? Ref(*queue->parked_errand()) : Ref<Errand>();
      const Ref<Event> event = errand ? errand->awaited : Ref<Event>();
      const Urgency urgency = queue->lent;
      lock.unlock();
      if (event) event->lend(errand->loan, urgency);
    }
    lock.lock();
  }
  lending_ = false;
}

}  // namespace keel
