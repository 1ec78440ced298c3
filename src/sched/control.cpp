// Adding, changing and stopping an engine's queues.
#include "sched/engine.h"

namespace keel {
namespace {

// What a callback gives way to may be in another process, so it looks again this often.
constexpr int64_t kYieldPollNs = 1'000'000;

int64_t deadline_key(const Terms& terms) { return terms.deadline_ns > 0 ? terms.deadline_ns : kNever; }

template <class T>
void replace(std::multiset<T>& values, T before, T after) noexcept {
  auto node = values.extract(before);
  node.value() = after;
  values.insert(std::move(node));
}

void add_times(const Queue::Times& now, const Queue::Times& before, Facts& facts) {
  facts.add_int("device_ns", now.device_ns - before.device_ns);
  facts.add_int("waiting_ns", now.waiting_ns - before.waiting_ns);
  facts.add_int("preempted_ns", now.preempted_ns - before.preempted_ns);
}

}  // namespace

void Engine::update_keenest() noexcept {
  priorities_differ_ = !priorities_.empty() && *priorities_.begin() != *priorities_.rbegin();
  const int64_t deadline_ns = deadlines_.empty() ? kNever : *deadlines_.begin();
  arbiter_.set_keenest(process_.priority + (priorities_.empty() ? 0 : *priorities_.rbegin()),
                       std::min(deadline_key(process_), deadline_ns));
}

void Engine::add(Queue& queue) {
  std::multiset priority{queue.terms.priority};
  std::multiset deadline{deadline_key(queue.terms)};
  Turn turn(*this);
  const size_t count = queues_.size() + 1;
  arbiter_.reserve(count);
  chores_.reserve(count);
  if (blocked_.capacity() < count) blocked_.reserve(2 * count);
  queue.place = queues_.size();
  queues_.emplace_back(queue);
  priorities_.merge(priority);
  deadlines_.merge(deadline);
  update_keenest();
  refresh(queue);
  reschedule();
}

void Engine::release(Queue& queue) noexcept {
  Turn turn(*this);
  priorities_.erase(priorities_.find(queue.terms.priority));
  deadlines_.erase(deadlines_.find(deadline_key(queue.terms)));
  update_keenest();
  queue.released = true;
  queue.pass_failure_to_owner();
  set_suspended(queue, false);  // Nobody is left to resume it.
  retire_if_done(turn, queue);
  reschedule();
}

void Engine::retire_if_done(Turn& turn, Queue& queue) noexcept {
  if (!queue.released || queue.head) return;
  queues_.back()->place = queue.place;
  std::swap(queues_[queue.place], queues_.back());
  turn.retired = std::move(queues_.back());
  queues_.pop_back();
}

void Engine::change(Queue& queue, const Terms& terms) noexcept {
  if (!queue.released) {
    replace(priorities_, queue.terms.priority, terms.priority);
    replace(deadlines_, deadline_key(queue.terms), deadline_key(terms));
    update_keenest();
  }
  if (process_.applied_to(queue.terms).deadline_ns == 0) queue.deadline_since = arbiter_.now();
  queue.terms = terms;
  refresh(queue);
}

void Engine::configure(Queue& queue, const TermsChange& wanted) noexcept {
  Turn turn(*this);
  Terms terms = queue.terms;
  wanted.apply_to(terms);
  change(queue, terms);
  reschedule();
}

void Engine::set_suspended(Queue& queue, bool suspended) noexcept {
  queue.suspended = suspended;
  refresh(queue);
}

bool Engine::suspend(Queue& queue, Deadline deadline) {
  Turn turn(*this);
  if (!deadline.passed()) refuse_to_wait_for_self(queue);
  set_suspended(queue, true);
  reschedule();
  turn.unlock();
  turn.relock();
  const auto running = [&] { return queue.suspended && ((queue.busy() && !queue.callback_yields) || queue.holds > 0); };
  while (running() && !deadline.passed()) sleep(turn, queue, deadline);
  return !running();
}

void Engine::resume(Queue& queue) noexcept {
  Turn turn(*this);
  set_suspended(queue, false);
  reschedule();
}

void Engine::cancel_all(Queue& queue) noexcept {
  for (Command* command = queue.head.get(); command; command = command->next.get()) {
    if (!command->issued || command->role == Command::Role::callback) command->cancelled = true;
  }
  if (queue.launching) queue.ask_to_yield();
  refresh(queue);
}

void Engine::cancel(Queue& queue) noexcept {
  Turn turn(*this);
  cancel_all(queue);
  reschedule();
}

void Engine::cancel(Queue& queue, Command& command) noexcept {
  Turn turn(*this);
  if (command.ended() || (command.issued && command.role != Command::Role::callback)) return;
  command.cancelled = true;
  if (queue.launching && queue.head.get() == &command) queue.ask_to_yield();
  refresh(queue);
  reschedule();
}

void Engine::reset(Queue& queue) noexcept {
  const std::lock_guard lock(mutex_);
  queue.failure.reset();
  queue.failure_seen = false;
}

bool Engine::must_give_way(const Queue& queue) const noexcept {
  return queue.held() || arbiter_.outranked(queue.urgency);
}

bool Engine::should_yield(const Queue& queue) noexcept {
  Turn turn(*this);
  reschedule();
  return (queue.head && queue.head->cancelled) || must_give_way(queue);
}

int32_t Engine::turn_of(const Queue& queue) noexcept {
  Turn turn(*this);
  reschedule();
  if (!queue.occupying()) return KEEL_TURN_NONE;
  // Its yield word is passed over: rivals also set that to have it look again, which it has just done.
  const bool has_it = queue.launching ? !queue.held() && !queue.head->cancelled && !arbiter_.must_yield(queue)
                                      : decision().leader == &queue && decision().may_launch;
  if (!has_it) return KEEL_TURN_NONE;
  return arbiter_.may_be_outranked(queue) ? KEEL_TURN_CONTESTED : KEEL_TURN_FREE;
}

bool Engine::yield(Queue& queue, Deadline deadline) {
  Turn turn(*this);
  const bool own_callback = queue.actor == std::this_thread::get_id();
  const auto cancelled = [&] { return queue.head && queue.head->cancelled; };
  if (own_callback) {
    queue.callback_yields = true;
    refresh(queue);
  }
  for (reschedule(); !cancelled() && must_give_way(queue) && !deadline.passed(); reschedule()) {
    sleep(turn, queue, queue.held() ? deadline : Deadline::at(std::min(deadline.ns(), arbiter_.now() + kYieldPollNs)));
  }
  if (own_callback) queue.callback_yields = false;
  if (cancelled()) throw Error(cancellation_);
  return !must_give_way(queue);
}

Ref<Facts> Engine::facts(const Queue& queue) {
  Ref<Facts> facts = make<Facts>();
  Turn turn(*this);
  reschedule();  // The time that has passed may have ended a turn.
  facts->add_int("id", queue.id);
  facts->add_text("name", queue.options.name);
  facts->add_text("device", queue.processor->name());
  facts->add_text("state", state_name(queue.state()));
  queue.terms.describe(*facts);
  facts->add_int("effective_priority", queue.urgency.priority);
  facts->add_int("suspended", queue.held() ? 1 : 0);
  facts->add_int("failed", queue.failure ? 1 : 0);
  facts->add_int("submitted", static_cast<int64_t>(queue.submitted));
  facts->add_int("completed", static_cast<int64_t>(queue.completed));
  facts->add_int("late", queue.late);
  facts->add_int("interruptions", queue.interruptions);
  add_times(queue.times(arbiter_.now()), {}, *facts);
  facts->add_int("workspace_bytes", queue.workspace_bytes.load(std::memory_order_relaxed));
  return facts;
}

// These two come under the lock of the list of engines, and so leave any debts to the next who unlocks.
void Engine::describe_queue_times(Facts& queues) {
  const std::lock_guard lock(mutex_);
  tick();
  reschedule();
  for (const Ref<Queue>& queue : queues_) {
    Facts& facts = queues.add_group(format("{}", queue->id).c_str());
    facts.add_text("name", queue->options.name);
    facts.add_text("device", processor_->name());
    add_times(queue->times(arbiter_.now()), queue->times_at_reset, facts);
  }
}

void Engine::reset_queue_times() noexcept {
  const std::lock_guard lock(mutex_);
  tick();
  reschedule();
  for (const Ref<Queue>& queue : queues_) queue->times_at_reset = queue->times(arbiter_.now());
}

}  // namespace keel
