// How an engine performs tasks.
#include <algorithm>

#include "base/log.h"
#include "sched/domain/member.h"
#include "sched/engine.h"

namespace keel {
namespace {

// An idle worker stays awake this long, so that a stream of submissions needs no system call.
constexpr int64_t kLingerNs = 50'000;
// Chasing a burst of tiny commands passes the lock and their memory between two cores at each one, which costs both
// sides several times the work. So a worker that sees a submission land during a brief task lets the burst get ahead.
constexpr int64_t kBriefTaskNs = 5'000;
constexpr int64_t kBurstNs = 20'000;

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

void stop_awaiting(Errand& errand, Ref<Event> event) noexcept {
  event->completion().unwatch(errand);
  event->recall(errand.loan);
}

}  // namespace

void Errand::on_end() noexcept { engine->unpark(*queue); }

// This is under a completion's lock, so it leaves any debts to the next who unlocks.
void Engine::unpark(Queue& queue) noexcept {
  const std::lock_guard lock(mutex_);
  tick();
  refresh(queue);
  reschedule();
}

void Engine::wake() noexcept {
  const std::lock_guard lock(mutex_);
  tick();
  ++wakes_;
  for (Queue* queue : blocked_) {
    queue->blocked = false;
    refresh(*queue);
  }
  blocked_.clear();
  reschedule();
}

void Engine::serve(Workers::Shift& shift) noexcept {
  Turn turn(*this);
  const auto step_aside = [&](int64_t ns) {
    const uint64_t summons = shift.summons.load(std::memory_order_relaxed);
    turn.unlock();
    shift.linger(summons, ns);
    turn.relock();
  };
  for (bool changed = false; !shift.over;) {
    decide();
    if (Queue* const queue = queue_for_worker()) {
      const uint64_t submissions = submissions_;
      const int64_t started = arbiter_.now();
      --shift.searching;
      perform(turn, *queue, task_of(*queue), Deadline::never(), true);
      ++shift.searching;
      changed = true;
      if (is_host_ && submissions_ != submissions && arbiter_.now() < started + kBriefTaskNs) {
        reschedule();
        step_aside(kBurstNs);
      }
    } else if (std::exchange(changed, false)) {
      rouse();
      // While something is running, its threads need the cores more than this one does.
      step_aside(arbiter_.holders().empty() && sleepers_ == 0 && !decision().leader ? kLingerNs : 0);
    } else {
      doze(Deadline::never(), [&](Deadline until) { shift.sleep(turn.lock, until); });
      tick();
    }
  }
  reschedule();  // It may have been keeping the alarm.
}

void Engine::perform(Turn& turn, Queue& queue, Task task, Deadline deadline, bool by_worker) noexcept {
  queue.actor = std::this_thread::get_id();
  queue.acted_by_worker = by_worker;
  switch (task) {
    case Task::launch:
      launch(turn, queue, *queue.next_work(), deadline);
      break;
    case Task::retire:
      retire(turn, queue, deadline);
      break;
    case Task::begin:
      begin(turn, queue);
      break;
    case Task::forward_cancel:
      forward_cancel(turn, queue);
      break;
    default:
      conclude(turn, queue);
  }
  queue.actor = {};
  refresh(queue);
  if (!turn.ended || !turn.ended->watched()) return;
  // A queue that awaited this is to be in the running before anything else is launched.
  turn.unlock();
  turn.relock();
}

// Lets go of the lock, for a task to be done.
void Engine::step_out(Turn& turn, Queue& queue) noexcept {
  refresh(queue);
  reschedule();
  turn.unlock();
}

void Engine::launch(Turn& turn, Queue& queue, Command& command, Deadline deadline) noexcept {
  if (command.workspace_bytes > 0 && !command.workspace) command.workspace = queue.workspace;
  if (uint32_t* const on_board = member_ ? member_->take_yield_word() : nullptr) queue.yield = on_board;
  std::atomic_ref(*queue.yield).store(0, std::memory_order_relaxed);
  queue.preempted = queue.asked_to_yield = false;
  arbiter_.begin(queue);
  refresh(queue);
  reschedule();
  const uint64_t wakes_before = wakes_;
  keel_launch_args args{.size = sizeof args,
                        .stream = queue.stream,
                        .cursor = &command.cursor,
                        .yield = queue.yield,
                        .deadline_ns = std::min(deadline.ns(), queue.launch_until),
                        .width = queue.width,
                        .flags = queue.offers_cores ? KEEL_LAUNCH_OFFER_CORES : 0};
  turn.unlock();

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

  turn.relock();
  arbiter_.issued(queue);
  if (queue.yield != &queue.own_yield) member_->return_yield_word(std::exchange(queue.yield, &queue.own_yield));
  if (failure) command.fail_with(*failure);
  if (fence_failure) command.fail_with(*fence_failure);
  if (is_host_ || command.abandoned) {
    arbiter_.finished(queue);
  } else {
    queue.flights.push_back({&command, fence});
    ++command.flights;
  }
  if (issued) {
    command.issued = true;
    command.cancelled = false;
    if (is_host_) end_head(turn, queue);
  } else if (progress == KEEL_LAUNCH_BLOCKED) {
    queue.blocked = wakes_ == wakes_before;
    if (queue.blocked) blocked_.push_back(&queue);
  } else if (!command.cancelled) {
    refresh(queue);
    decide();
    if (queue.preempted || decision().leader != &queue || decision().alarm != kNever) ++queue.interruptions;
  }
}

void Engine::retire(Turn& turn, Queue& queue, Deadline deadline) noexcept {
  const Queue::Flight flight = queue.flights.front();
  step_out(turn, queue);

  const keel_driver& table = processor_->table();
  const keel_status status = table.fence_wait(processor_->native(), flight.fence, deadline.remaining());
  std::optional<Error> failure;
  if (status != KEEL_TIMEOUT) {
    failure = attempt([&] { processor_->driver().check(status); });
    table.fence_destroy(processor_->native(), flight.fence);
  }

  turn.relock();
  if (status == KEEL_TIMEOUT) return;
  queue.flights.erase(queue.flights.begin());
  arbiter_.finished(queue);
  --flight.command->flights;
  if (failure) flight.command->fail_with(*failure);
}

void Engine::begin(Turn& turn, Queue& queue) noexcept {
  auto& errand = static_cast<Errand&>(*queue.head);
  errand.engine = this;
  errand.queue = &queue;
  step_out(turn, queue);

  Ref<Event> event;
  const std::optional<Error> failure = attempt([&] { event = errand.begin(); });
  if (event) {
    event->completion().watch(errand);
    event->leave();
  }

  turn.relock();
  if (failure) return errand.fail_with(*failure);
  errand.awaited = std::move(event);
  queue.parked = true;
  queue.lent = Urgency::none();
}

void Engine::forward_cancel(Turn& turn, Queue& queue) noexcept {
  Errand& errand = *queue.parked_errand();
  errand.cancel_forwarded = true;
  step_out(turn, queue);
  errand.awaited->cancel();
  turn.relock();
}

// Ends a command that has nothing left to do on the device, calling it first if it is a callback.
void Engine::conclude(Turn& turn, Queue& queue) noexcept {
  Command& command = *queue.head;
  Errand* const errand = queue.parked_errand();
  Ref<Event> awaited = errand ? std::move(errand->awaited) : Ref<Event>();
  queue.parked = false;
  if (errand && (errand->owns_event || !command.cancelled)) {
    const std::optional<Error>& result = awaited->completion().error;
    command.cancelled = command.cancelled && result && result->status() == KEEL_CANCELLED;
    if (result && !command.cancelled) command.fail_with(*result);
  }
  if (command.cancelled && !command.error) command.error = cancellation_;
  command.issued = true;
  const std::optional<Error> skipped = command.error;
  const Urgency urgency = queue.urgency;
  step_out(turn, queue);

  const auto is_cancelled = [&] {
    const std::lock_guard lock(mutex_);
    return command.cancelled;
  };
  bool gave_up = false;
  std::optional<Error> failure;
  if (command.role == Command::Role::callback) {
    callback_urgency() = &urgency;
    failure = attempt([&] {
      const keel_status status = command.call(skipped ? set_last_error(skipped->status(), skipped->what()) : KEEL_OK);
      if (status == KEEL_OK || skipped) return;
      gave_up = status == KEEL_CANCELLED && is_cancelled();
      if (gave_up) return;
      fail(status == KEEL_TIMEOUT ? KEEL_DEVICE_ERROR : status, "a callback returned {}", status_name(status));
    });
    callback_urgency() = nullptr;
  }
  if (errand) stop_awaiting(*errand, std::move(awaited));
  if (!skipped) command.complete();
  let_go(command);

  turn.relock();
  if (failure) command.fail_with(*failure);
  if (gave_up) command.error = cancellation_;
  end_head(turn, queue);
}

void Engine::end_head(Turn& turn, Queue& queue) noexcept {
  if (queue.due(process_) < arbiter_.now()) ++queue.late;
  turn.ended = queue.pop();
  const Command& command = *turn.ended;
  if (std::exchange(queue.blocked, false)) std::erase(blocked_, &queue);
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
  --active_count_;
  retire_if_done(turn, queue);
}

}  // namespace keel
