// Submitting to an engine, and waiting for it.
#include "sched/engine.h"

#include <algorithm>

#include "sched/tracing.h"

namespace keel {
namespace {

// Taking over from a worker costs a wake-up each way, which a shorter wait would not repay.
constexpr int64_t kShortestHelpNs = 1'000'000;
// A caller who waits this soon after submitting is quicker than a worker could be.
constexpr int64_t kAtOnceNs = 10'000;

void check_healthy(Queue& queue) {
  if (queue.failure) {
    queue.failure_seen = true;
    fail(queue.failure->status(), "the queue has failed and needs keel_queue_reset(): {}", queue.failure->what());
  }
}

}  // namespace

// What a callback waits for takes on the urgency of the callback's queue.
class Engine::CallbackLoan {
 public:
  CallbackLoan(Engine& engine, Queue& queue, uint64_t sequence) noexcept : engine_(engine), queue_(queue) {
    if (const Urgency* urgency = callback_urgency()) engine.lend_locked(queue, sequence, loan_, *urgency);
  }
  CallbackLoan(const CallbackLoan&) = delete;
  CallbackLoan& operator=(const CallbackLoan&) = delete;
  ~CallbackLoan() { engine_.recall_locked(queue_, loan_); }

 private:
  Engine& engine_;
  Queue& queue_;
  Loan loan_;
};

void Engine::Turn::unlock() noexcept {
  if (engine_.owing_) engine_.pay_what_is_owed(lock);
  engine_.publish_contest();
  lock.unlock();
  if (ended) ended->tell_watchers();
  ended = {};
  if (retired) retired->drop_workspace();
  retired = {};
}

void Engine::Turn::relock() noexcept {
  lock.lock();
  engine_.tick();
}

void Engine::refuse_to_wait_for_self(const Queue& queue) {
  if (queue.actor == std::this_thread::get_id()) {
    fail(KEEL_INVALID_STATE, "a callback cannot wait for the queue that it is holding back");
  }
}

void Engine::reserve(Queue& queue, int64_t bytes) {
  if (bytes <= queue.workspace_bytes.load(std::memory_order_acquire)) return;
  const std::lock_guard growing(queue.workspace_mutex);
  const int64_t before = queue.workspace_bytes.load(std::memory_order_relaxed);
  if (bytes <= before) return;
  Ref<Storage> workspace;
  explain([] { return "workspace"; },
          [&] {
            // Growing by a quarter at least keeps a slowly lengthening input from allocating at each run.
            const int64_t roomy = std::max(bytes, before + before / 4);
            if (queue.workspace_charge.try_add(roomy - before)) {
              bytes = roomy;
            } else {
              queue.workspace_charge.add(bytes - before);
            }
            try {
              workspace = Storage::allocate(*processor_, bytes);
            } catch (...) {
              queue.workspace_charge.reduce(bytes - before);
              throw;
            }
            queue.workspace_charge.confirm();
          });
  const std::lock_guard lock(mutex_);
  std::swap(queue.workspace, workspace);
  queue.workspace_bytes.store(bytes, std::memory_order_release);
}

void Engine::enqueue(Queue& queue, Ref<Command> command) noexcept {
  if (!queue.head) {
    ++active_count_;
    if (queue.solo) ++active_solo_count_;
    publish_contest();
  }
  ++submissions_;
  command->submitted_at = arbiter_.now();
  queue.push(std::move(command));
}

// Solo calls that are being scheduled do not count, or threads that call all the time would never get out of it.
void Engine::publish_contest() noexcept {
  const bool contested = active_count_ > active_solo_count_ || priorities_differ_ || member_ || summons_ > 0 ||
                         &arbiter_.policy() != kPolicies.data();
  if (contested != (contested_ != 0)) std::atomic_ref(contested_).store(contested ? 1 : 0, std::memory_order_relaxed);
}

void Engine::count_summons(int32_t change) noexcept {
  const Turn turn(*this);
  summons_ += change;
}

// A thread that is busy with another queue is not about to return to the one that it left.
void Engine::drop_own_expectation() noexcept {
  if (expected_thread_ != std::this_thread::get_id()) return;
  expected_thread_ = {};
  arbiter_.stop_anticipating();
}

void Engine::submit(const Device& device, Queue& queue, Ref<Command> command) {
  const Submitting submitting(queue, *command);
  reserve(queue, command->workspace_bytes);
  Turn turn(*this, std::defer_lock);
  const auto full = [&] { return queue.submitted - queue.completed >= queue.options.depth; };
  if (full()) {
    const bool own_callback = queue.actor == std::this_thread::get_id();
    const Deadline deadline = Deadline::after(own_callback ? 0 : queue.options.submit_timeout_ns);
    tick();
    for (Interrupt::Clock clock(device.interrupt()); full();) {
      if (wait(turn, queue, queue.completed + 1, clock.next(deadline))) continue;
      if (deadline.passed()) {
        fail(KEEL_WOULD_BLOCK, "queue: it is full, with {} unfinished commands", queue.options.depth);
      }
      turn.unlock();
      const bool interrupted = clock.fires();
      turn.relock();
      if (interrupted) Interrupt::Clock::fail();
    }
  }
  device.check_open();
  check_healthy(queue);
  workers_.ensure_one();
  if (is_host_ && queue.head) {  // Nothing changes until its turn comes.
    enqueue(queue, std::move(command));
    if (queue.terms.deadline_ns > 0 || process_.deadline_ns > 0) queue.tail->submitted_at = now_ns();
    return;
  }
  tick();
  enqueue(queue, std::move(command));
  refresh(queue);
  drop_own_expectation();
  decide();
  const bool leaves_it_to_caller = std::exchange(queue.awaited_at_once, false) && decision().leader == &queue;
  if (!leaves_it_to_caller || alarm_kept_ > arbiter_.now() + kNapNs) rouse();
}

void Engine::run(const Device& device, Queue& queue, Ref<Command> command, bool solo) {
  const Submitting submitting(queue, *command);
  reserve(queue, command->workspace_bytes);
  bool finished = true;
  {
    Turn turn(*this);
    if (device.closed() && command->cursor != 0) throw Error(cancellation_);  // It had begun unscheduled.
    device.check_open();
    queue.solo = solo;
    enqueue(queue, command);
    Interrupt::Clock clock(device.interrupt());
    ++queue.helpers;
    // Most calls find the device free, and a small one would spend a third of its time on making sure.
    if (is_host_ && !member_ && !callback_urgency() && !queue.held() && arbiter_.is_free_for(queue)) {
      perform(turn, queue, Task::launch, clock.next(), false);
    }
    if (queue.head) {
      finished = finish_unless_interrupted(turn, queue, clock);
    } else {
      stop_waiting(queue);
    }
    --queue.helpers;
  }
  if (!finished) Interrupt::Clock::fail();
  if (command->error) throw Error(*command->error);
}

// Either way the queue is then empty.
bool Engine::finish_unless_interrupted(Turn& turn, Queue& queue, Interrupt::Clock& clock) {
  const auto set_asking = [&](bool asking) {
    queue.asking = asking;
    refresh(queue);
    reschedule();
  };
  while (!wait(turn, queue, queue.submitted, clock.next())) {
    set_asking(true);
    turn.unlock();
    const bool interrupted = clock.fires();
    turn.relock();
    if (interrupted) cancel_all(queue);
    set_asking(false);
    if (interrupted) return !wait(turn, queue, queue.submitted, Deadline::never());
  }
  return true;
}

void Engine::sleep(Turn& turn, Queue& queue, Deadline deadline) {
  ++sleepers_;
  ++queue.sleepers;
  deadline.sleep(queue.changed, turn.lock);
  --queue.sleepers;
  --sleepers_;
  tick();
}

bool Engine::wait(Turn& turn, Queue& queue, uint64_t sequence, Deadline deadline, Until until) {
  const auto done = [&] { return (until == Until::ended ? queue.completed : queue.issued()) >= sequence; };
  if (done() || deadline.passed()) return done();
  refuse_to_wait_for_self(queue);

  const bool helps = !deadline.finite() || deadline.remaining() >= kShortestHelpNs;
  if (helps) ++queue.helpers;
  queue.awaited_at_once = helps && !is_host_ && arbiter_.now() < queue.head->submitted_at + kAtOnceNs;
  if (helps && is_host_ && queue.launching && queue.acted_by_worker) queue.ask_to_yield();
  {
    const CallbackLoan loan(*this, queue, sequence);
    refresh(queue);
    drop_own_expectation();
    while (!done() && !deadline.passed()) {
      decide();
      const Task task = helps && !queue.occupying() ? task_of(queue) : Task::none;
      if (task != Task::none && task != Task::call) {
        perform(turn, queue, task, deadline, false);
      } else if (turn.has_debts()) {
        rouse();
        turn.unlock();
        turn.relock();
      } else {
        doze(deadline, [&](Deadline alarm) { sleep(turn, queue, alarm); });
      }
    }
  }
  if (helps) --queue.helpers;
  stop_waiting(queue);
  return done();
}

void Engine::stop_waiting(Queue& queue) noexcept {
  if (queue.head) {
    refresh(queue);
  } else if (active_count_ > 0 || member_) {
    Urgency next = queue.urgency;
    if (const int64_t deadline_ns = process_.applied_to(queue.terms).deadline_ns)
      next.due = arbiter_.now() + deadline_ns;
    if (arbiter_.anticipate(queue, next)) expected_thread_ = std::this_thread::get_id();
  }
  if (active_count_ > 0 || member_) reschedule();
}

bool Engine::wait(Queue& queue, uint64_t sequence, Deadline deadline) {
  Turn turn(*this);
  return wait(turn, queue, sequence, deadline);
}

bool Engine::synchronize(Queue& queue, Deadline deadline) {
  Turn turn(*this);
  if (!wait(turn, queue, queue.submitted, deadline)) return false;
  check_healthy(queue);
  return true;
}

bool Engine::flush(Queue& queue, Deadline deadline) {
  Turn turn(*this);
  if (!wait(turn, queue, queue.submitted, deadline, Until::issued)) return false;
  check_healthy(queue);
  return true;
}

bool Engine::wait_for_all(Turn& turn, const Device& device, Deadline deadline) {
  std::vector<std::pair<Ref<Queue>, uint64_t>> ends;
  for (const Ref<Queue>& queue : queues_) {
    if (!queue->head || !queue->belongs_to(device) || queue->options.synchronous) continue;
    if (!deadline.passed()) refuse_to_wait_for_self(*queue);
    ends.emplace_back(queue, queue->submitted);
  }
  const bool done =
      std::ranges::all_of(ends, [&](const auto& end) { return wait(turn, *end.first, end.second, deadline); });
  turn.unlock();
  ends.clear();
  turn.relock();
  return done;
}

bool Engine::synchronize(const Device& device, Deadline deadline) {
  Turn turn(*this);
  if (!wait_for_all(turn, device, deadline)) return false;
  for (const Ref<Queue>& queue : queues_) {
    if (queue->belongs_to(device) && !queue->released) check_healthy(*queue);
  }
  if (const std::optional<Error> failure = std::exchange(device.ledger().unreported, std::nullopt)) {
    fail(failure->status(), "a queue that has been released failed: {}", failure->what());
  }
  return true;
}

bool Engine::drain(Device& device, Deadline deadline) {
  Turn turn(*this);
  device.mark_closed();
  for (const Ref<Queue>& queue : queues_) {
    if (queue->head && queue->belongs_to(device)) cancel_all(*queue);
  }
  reschedule();
  // No more can come, so it needs no list of ends, and a device can be closed when memory has run out.
  const auto is_busy = [&](const Ref<Queue>& queue) { return queue->head && queue->belongs_to(device); };
  for (;;) {
    const auto found = std::ranges::find_if(queues_, is_busy);
    if (found == queues_.end()) return true;
    Ref<Queue> queue = *found;
    const bool done = wait(turn, *queue, queue->submitted, deadline);
    turn.unlock();
    queue = {};
    turn.relock();
    if (!done) return false;
  }
}

}  // namespace keel
