// How an engine picks and performs tasks.
#include <algorithm>

#include "base/log.h"
#include "sched/engine.h"

namespace keel {
namespace {

// An idle worker stays awake this long, so that a stream of submissions needs no system call.
constexpr int64_t kLingerNs = 50'000;
// Chasing a burst of tiny commands passes the lock and their memory between two cores at each one, which costs both
// sides several times the work. So a worker that sees a submission land during a brief task lets the burst get ahead.
constexpr int64_t kBriefTaskNs = 5'000;
constexpr int64_t kBurstNs = 20'000;

// The policy: higher priority first, and equals take turns by command.
bool goes_before(const Queue& a, const Queue& b) {
  if (a.options.priority != b.options.priority) return a.options.priority > b.options.priority;
  return a.last_served < b.last_served;
}

template <class Body>
std::optional<Error> attempt(Body&& body) noexcept {
  try {
    std::forward<Body>(body)();
    return std::nullopt;
  } catch (...) {
    Error error = current_error();
    log(KEEL_LOG_ERROR, "a command failed: {}", error.what());
    return error;
  }
}

void let_go(Command& command) noexcept {
  if (command.abandoned) return;
  command.let_go();
  command.workspace = {};
}

// Only a fence shows that the device has finished with a command's memory, so one failure is not the end of trying.
// Gives the first failure, and abandons the command if no fence can be had.
std::optional<Error> record_fence(const Queue& queue, Command& command, void** fence) noexcept {
  constexpr int kTries = 4;
  const Processor& processor = *queue.processor;
  std::optional<Error> first;
  for (int tries = 0; tries < kTries; ++tries) {
    const std::optional<Error> failure = attempt(
        [&] { processor.driver().check(processor.table().fence_record(processor.native(), queue.stream, fence)); });
    if (!failure) return first;
    if (!first) first = failure;
  }
  command.abandoned = true;
  command.retain();
  return first;
}

}  // namespace

Queue* Engine::most_urgent() const noexcept {
  Queue* best = nullptr;
  int32_t floor = INT32_MIN;  // A queue that is between two launches keeps less urgent ones from slipping in.
  for (const Ref<Queue>& queue : active_) {
    if (queue->blocked_until > wakes_ || !queue->next_work()) continue;
    if (!queue->busy()) {
      if (!best || goes_before(*queue, *best)) best = queue.get();
    } else if (!(is_host_ && queue->launching)) {
      floor = std::max(floor, queue->options.priority);
    }
  }
  return best && best->options.priority >= floor ? best : nullptr;
}

bool Engine::fits(const Queue& queue) const noexcept {
  return window_in_use_ < Queue::kWindow && (width_in_use_ == 0 || width_in_use_ + queue.width <= queue.capacity);
}

Engine::Task Engine::task_of(const Queue& queue, const Queue* urgent) const noexcept {
  if (!queue.head || queue.busy()) return Task::none;
  if (const Command& head = *queue.head; head.flights == 0) {
    const bool awaiting = head.awaited && !head.awaited->completion().ended();
    const bool due = head.role != Command::Role::work && !queue.suspended && !awaiting;
    if (due || head.issued || head.stopped()) return head.role == Command::Role::callback ? Task::call : Task::end;
  }
  if (&queue == urgent && fits(queue)) return Task::launch;
  return queue.flights.empty() ? Task::none : Task::retire;
}

std::pair<Queue*, Engine::Task> Engine::task_for_worker(const Queue* urgent) const noexcept {
  std::pair<Queue*, Task> found{nullptr, Task::none};
  for (const Ref<Queue>& queue : active_) {
    const Task task = task_of(*queue, urgent);
    // A caller never runs a callback, which could outlast its timeout.
    if (task == Task::none || (queue->helpers > 0 && task != Task::call)) continue;
    if (!found.first || goes_before(*queue, *found.first)) found = {queue.get(), task};
  }
  return found;
}

void Engine::reschedule() noexcept {
  const Queue* urgent = most_urgent();
  if (urgent && !fits(*urgent)) {
    for (const Ref<Queue>& queue : active_) {
      if (!queue->launching || queue->preempted || queue->options.priority >= urgent->options.priority) continue;
      queue->preempted = true;
      queue->ask_to_yield();
    }
  }
  if (sleepers_ > 0) changed_.notify_all();
  if (task_for_worker(urgent).first) workers_.summon();
}

void Engine::serve(Workers::Shift& shift) noexcept {
  Turn turn(mutex_);
  const auto step_aside = [&](int64_t ns) {
    reschedule();
    const uint64_t summons = shift.summons.load(std::memory_order_relaxed);
    turn.unlock();
    shift.linger(summons, ns);
    turn.lock.lock();
  };
  for (bool changed = false; !shift.over;) {
    if (const auto [queue, task] = task_for_worker(most_urgent()); queue) {
      const uint64_t submitted = queue->submitted;
      const Deadline brief = Deadline::after(kBriefTaskNs);
      --shift.searching;
      perform(turn, *queue, task, Deadline::never(), true);
      ++shift.searching;
      changed = true;
      if (is_host_ && queue->submitted != submitted && !brief.passed()) step_aside(kBurstNs);
    } else if (std::exchange(changed, false)) {
      // While something is running, its threads need the cores more than this one does.
      step_aside(width_in_use_ == 0 && sleepers_ == 0 ? kLingerNs : 0);
    } else {
      shift.sleep(turn.lock);
    }
  }
}

void Engine::perform(Turn& turn, Queue& queue, Task task, Deadline deadline, bool by_worker) noexcept {
  Command* const work = task == Task::launch ? queue.next_work() : nullptr;
  queue.actor = std::this_thread::get_id();
  queue.acted_by_worker = by_worker;
  if (work) {
    launch(turn, queue, *work, deadline);
  } else if (task == Task::retire) {
    retire(turn, queue, deadline);
  } else {
    conclude(turn, queue);
  }
  queue.actor = {};
}

void Engine::launch(Turn& turn, Queue& queue, Command& command, Deadline deadline) noexcept {
  if (command.workspace_bytes > 0 && !command.workspace) command.workspace = queue.workspace;
  std::atomic_ref(queue.yield).store(0, std::memory_order_relaxed);
  queue.launching = true;
  queue.preempted = false;
  queue.last_served = ++launches_;
  width_in_use_ += queue.width;
  if (!is_host_) ++window_in_use_;
  const uint64_t wakes_before = wakes_;
  reschedule();
  turn.unlock();

  keel_launch_args args{.size = sizeof args,
                        .stream = queue.stream,
                        .cursor = &command.cursor,
                        .yield = &queue.yield,
                        .deadline_ns = deadline.ns(),
                        .width = queue.width};
  int32_t progress = KEEL_LAUNCH_DONE;
  const std::optional<Error> failure = attempt([&] { progress = command.launch(*processor_, args); });
  const bool issued = failure || progress == KEEL_LAUNCH_DONE;
  void* fence = nullptr;
  std::optional<Error> fence_failure;
  if (!is_host_) {
    fence_failure = record_fence(queue, command, &fence);
  } else if (issued) {
    let_go(command);
  }

  turn.lock.lock();
  queue.launching = false;
  width_in_use_ -= queue.width;
  if (failure) command.fail_with(*failure);
  if (fence_failure) command.fail_with(*fence_failure);
  if (command.abandoned) {
    --window_in_use_;
  } else if (!is_host_) {
    queue.flights.push_back({&command, fence});
    ++command.flights;
  }
  if (issued) {
    command.issued = true;
    command.cancelled = false;
    if (is_host_) end_head(turn, queue);
  } else if (progress == KEEL_LAUNCH_BLOCKED) {
    queue.blocked_until = wakes_before + 1;
  } else if (!command.cancelled && (queue.suspended || queue.preempted)) {
    ++queue.interruptions;
  }
}

void Engine::retire(Turn& turn, Queue& queue, Deadline deadline) noexcept {
  const Queue::Flight flight = queue.flights.front();
  reschedule();
  turn.unlock();

  const keel_driver& table = processor_->table();
  const keel_status status = table.fence_wait(processor_->native(), flight.fence, deadline.remaining());
  std::optional<Error> failure;
  if (status != KEEL_TIMEOUT) {
    failure = attempt([&] { processor_->driver().check(status); });
    table.fence_destroy(processor_->native(), flight.fence);
  }

  turn.lock.lock();
  if (status == KEEL_TIMEOUT) return;
  queue.flights.erase(queue.flights.begin());
  --window_in_use_;
  --flight.command->flights;
  if (failure) flight.command->fail_with(*failure);
}

// Ends a command that has nothing left to do on the device, calling it first if it is a callback.
void Engine::conclude(Turn& turn, Queue& queue) noexcept {
  Command& command = *queue.head;
  if (command.cancelled && !command.error) command.error = cancellation_;
  if (!command.error && command.awaited && command.awaited->completion().error)
    command.fail_with(*command.awaited->completion().error);
  command.issued = true;  // Too late to cancel.
  const std::optional<Error> skipped = command.error;
  reschedule();
  turn.unlock();

  std::optional<Error> failure;
  if (command.role == Command::Role::callback) {
    failure = attempt([&] {
      const keel_status status = command.call(skipped ? set_last_error(skipped->status(), skipped->what()) : KEEL_OK);
      if (status == KEEL_OK || skipped) return;
      fail(status == KEEL_TIMEOUT ? KEEL_DEVICE_ERROR : status, "a callback returned {}", status_name(status));
    });
  }
  if (!skipped) command.complete();
  let_go(command);

  turn.lock.lock();
  if (failure) command.fail_with(*failure);
  end_head(turn, queue);
}

void Engine::end_head(Turn& turn, Queue& queue) noexcept {
  turn.ended = queue.pop();
  const Command& command = *turn.ended;
  queue.blocked_until = 0;
  if (command.fails_queue && !queue.options.synchronous) {
    queue.failure = command.error;
    queue.pass_failure_to_owner();
    for (Command* later = queue.head.get(); later; later = later->next.get()) {
      later->error = command.error;
      later->fails_queue = false;
    }
  }
  turn.ended->mark_ended();
  if (queue.head) return;
  const auto place = std::ranges::find(active_, &queue, &Ref<Queue>::get);
  turn.emptied = std::move(*place);
  active_.erase(place);
}

}  // namespace keel
