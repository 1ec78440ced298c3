// What callers ask of an engine. How it picks and performs tasks is in dispatch.cpp.
#include "sched/engine.h"

#include <algorithm>

#include "sched/engines.h"

namespace keel {
namespace {

// Taking over from a worker costs a wake-up each way, which a shorter wait would not repay.
constexpr int64_t kShortestHelpNs = 1'000'000;

void refuse_to_wait_for_self(const Queue& queue) {
  if (queue.actor == std::this_thread::get_id()) {
    fail(KEEL_INVALID_STATE, "a callback cannot wait for the queue that it is holding back");
  }
}

void check_healthy(Queue& queue) {
  if (queue.failure) {
    queue.failure_seen = true;
    fail(queue.failure->status(), "the queue has failed and needs keel_queue_reset(): {}", queue.failure->what());
  }
}

}  // namespace

void Engine::Turn::unlock() noexcept {
  lock.unlock();
  if (ended) ended->tell_watchers();
  ended = {};
  emptied = {};
}

Engine::Engine(ProcessorId id)
    : processor_(make<Processor>(std::move(id))),
      is_host_(processor_->is_host()),
      workers_([this](Workers::Shift& shift) { serve(shift); }) {}

Engine::~Engine() {
  std::unique_lock lock(mutex_);
  workers_.dismiss(lock);
  if (const auto rest = processor_->table().device_rest) rest(processor_->native());
}

void Engine::reserve(Queue& queue, int64_t bytes) {
  const int64_t before = queue.workspace_bytes.load(std::memory_order_acquire);
  if (bytes <= before) return;
  // Growing by a quarter at least keeps a slowly lengthening input from allocating at each run.
  bytes = std::max(bytes, before + before / 4);
  Ref<Storage> workspace = explain([] { return "workspace"; }, [&] { return Storage::allocate(*processor_, bytes); });
  const std::lock_guard lock(mutex_);
  if (bytes <= queue.workspace_bytes.load(std::memory_order_relaxed)) return;
  std::swap(queue.workspace, workspace);
  queue.workspace_bytes.store(bytes, std::memory_order_release);
}

void Engine::enqueue(Queue& queue, Ref<Command> command) {
  if (!queue.head) active_.emplace_back(queue);
  queue.push(std::move(command));
}

void Engine::submit(const Device& device, Queue& queue, Ref<Command> command) {
  reserve(queue, command->workspace_bytes);
  Turn turn(mutex_);
  const auto full = [&] { return queue.submitted - queue.completed >= queue.options.depth; };
  if (full()) {
    const bool own_callback = queue.actor == std::this_thread::get_id();
    const Deadline deadline = Deadline::after(own_callback ? 0 : queue.options.submit_timeout_ns);
    while (full()) {
      if (!wait(turn, queue, queue.completed + 1, deadline)) {
        fail(KEEL_WOULD_BLOCK, "queue: it is full, with {} unfinished commands", queue.options.depth);
      }
    }
  }
  device.check_open();
  check_healthy(queue);
  workers_.ensure_one();
  if (!queue.head) active_.reserve(active_.size() + 1);  // So that `command` is never destroyed under the lock.
  const bool behind_others = is_host_ && queue.head;
  enqueue(queue, std::move(command));
  if (!behind_others) reschedule();
}

void Engine::run(const Device& device, Queue& queue, Ref<Command> command) {
  reserve(queue, command->workspace_bytes);
  {
    Turn turn(mutex_);
    device.check_open();
    enqueue(queue, command);
    wait(turn, queue, queue.submitted, Deadline::never());
  }
  if (command->error) throw Error(*command->error);
}

void Engine::sleep(Turn& turn, Deadline deadline) {
  ++sleepers_;
  deadline.sleep(changed_, turn.lock);
  --sleepers_;
}

bool Engine::wait(Turn& turn, Queue& queue, uint64_t sequence, Deadline deadline) {
  const auto done = [&] { return queue.completed >= sequence; };
  if (done() || deadline.passed()) return done();
  refuse_to_wait_for_self(queue);

  const bool helps = !deadline.finite() || deadline.remaining() >= kShortestHelpNs;
  if (helps) ++queue.helpers;
  if (helps && is_host_ && queue.launching && queue.acted_by_worker) queue.ask_to_yield();
  for (bool changed = queue.options.synchronous || turn.ended; !done() && !deadline.passed();) {
    const Task task = helps ? task_of(queue, most_urgent()) : Task::none;
    if (task != Task::none && task != Task::call) {
      perform(turn, queue, task, deadline, false);
      changed = true;
    } else if (std::exchange(changed, false)) {
      reschedule();
      turn.unlock();
      turn.lock.lock();
    } else {
      sleep(turn, deadline);
    }
  }
  if (helps) --queue.helpers;
  if (helps) reschedule();
  return done();
}

bool Engine::wait(Queue& queue, uint64_t sequence, Deadline deadline) {
  Turn turn(mutex_);
  return wait(turn, queue, sequence, deadline);
}

bool Engine::synchronize(Queue& queue, Deadline deadline) {
  Turn turn(mutex_);
  if (!wait(turn, queue, queue.submitted, deadline)) return false;
  check_healthy(queue);
  return true;
}

bool Engine::wait_for_all(Turn& turn, const Device& device, bool even_synchronous, Deadline deadline) {
  std::vector<std::pair<Ref<Queue>, uint64_t>> ends;
  for (const Ref<Queue>& queue : active_) {
    if (!queue->belongs_to(device) || (queue->options.synchronous && !even_synchronous)) continue;
    if (!deadline.passed()) refuse_to_wait_for_self(*queue);
    ends.emplace_back(queue, queue->submitted);
  }
  const bool done =
      std::ranges::all_of(ends, [&](const auto& end) { return wait(turn, *end.first, end.second, deadline); });
  turn.unlock();
  ends.clear();
  turn.lock.lock();
  return done;
}

bool Engine::synchronize(const Device& device, Deadline deadline) {
  Turn turn(mutex_);
  if (!wait_for_all(turn, device, false, deadline)) return false;
  for (Queue* queue : handles_) {
    if (queue->belongs_to(device)) check_healthy(*queue);
  }
  if (const std::optional<Error> failure = std::exchange(device.ledger().unreported, std::nullopt)) {
    fail(failure->status(), "a queue that has been released failed: {}", failure->what());
  }
  return true;
}

bool Engine::drain(Device& device, Deadline deadline) {
  Turn turn(mutex_);
  device.mark_closed();
  for (const Ref<Queue>& queue : active_) {
    if (queue->belongs_to(device)) cancel_all(*queue);
  }
  reschedule();
  return wait_for_all(turn, device, true, deadline);
}

bool Engine::suspend(Queue& queue, Deadline deadline) {
  Turn turn(mutex_);
  if (!deadline.passed()) refuse_to_wait_for_self(queue);
  queue.suspended = true;
  queue.ask_to_yield();
  reschedule();
  const auto running = [&] { return queue.suspended && (queue.busy() || !queue.flights.empty()); };
  while (running() && !deadline.passed()) sleep(turn, deadline);
  return !running();
}

void Engine::resume(Queue& queue) noexcept {
  const std::lock_guard lock(mutex_);
  queue.suspended = false;
  reschedule();
}

void Engine::cancel_all(Queue& queue) noexcept {
  for (Command* command = queue.head.get(); command; command = command->next.get()) {
    if (!command->issued) command->cancelled = true;
  }
  queue.ask_to_yield();
}

void Engine::cancel(Queue& queue) noexcept {
  const std::lock_guard lock(mutex_);
  cancel_all(queue);
  reschedule();
}

void Engine::cancel(Queue& queue, Command& command) noexcept {
  const std::lock_guard lock(mutex_);
  if (command.ended() || command.issued) return;
  command.cancelled = true;
  if (queue.head.get() == &command) queue.ask_to_yield();
  reschedule();
}

void Engine::reset(Queue& queue) noexcept {
  const std::lock_guard lock(mutex_);
  queue.failure.reset();
  queue.failure_seen = false;
}

Ref<Facts> Engine::facts(const Queue& queue) {
  Ref<Facts> facts = make<Facts>();
  const std::lock_guard lock(mutex_);
  facts->add_int("priority", queue.options.priority);
  facts->add_int("suspended", queue.suspended ? 1 : 0);
  facts->add_int("failed", queue.failure ? 1 : 0);
  facts->add_int("submitted", static_cast<int64_t>(queue.submitted));
  facts->add_int("completed", static_cast<int64_t>(queue.completed));
  facts->add_int("interruptions", queue.interruptions);
  facts->add_int("workspace_bytes", queue.workspace_bytes.load(std::memory_order_relaxed));
  return facts;
}

void Engine::add_handle(Queue& queue) {
  const std::lock_guard lock(mutex_);
  handles_.push_back(&queue);
}

void Engine::remove_handle(Queue& queue) noexcept {
  const std::lock_guard lock(mutex_);
  std::erase(handles_, &queue);
  queue.released = true;
  queue.pass_failure_to_owner();
  queue.suspended = false;  // Nobody is left to resume it.
  reschedule();
}

void Engine::wake() noexcept {
  const std::lock_guard lock(mutex_);
  ++wakes_;
  reschedule();
}

void Engine::context_opened() noexcept {
  const std::lock_guard lock(mutex_);
  ++open_contexts_;
}

void Engine::context_closed() noexcept {
  std::unique_lock lock(mutex_);
  if (--open_contexts_ > 0 || !active_.empty() || on_keel_thread()) return;
  workers_.dismiss(lock);
  if (const auto rest = processor_->table().device_rest) rest(processor_->native());
}

bool Engine::idle() noexcept {
  const std::lock_guard lock(mutex_);
  return active_.empty();
}

}  // namespace keel
