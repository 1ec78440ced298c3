// How an engine performs tasks.
#include <algorithm>

#include "base/last_status.h"
#include "base/log.h"
#include "sched/domain/member.h"
#include "sched/engine.h"
#include "sched/tracing.h"

namespace keel {
namespace {

// An idle worker stays awake this long, so that a stream of submissions needs no system call.
constexpr int64_t kLingerNs = 50'000;
// Chasing a burst of tiny commands passes the lock and their memory between two cores at each one, which costs both
// sides several times the work. So a worker that sees a submission land during a brief task lets the burst get ahead.
constexpr int64_t kBriefTaskNs = 5'000;
constexpr int64_t kBurstNs = 20'000;
// A device would finish such a launch before the host had noticed its start and issued another.
constexpr int64_t kBriefLaunchNs = 20'000;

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

void note_step(void* command, int64_t node, int64_t start_ns, int64_t end_ns, int32_t finished) noexcept {
  static_cast<Command*>(command)->note_step(node, start_ns, end_ns, finished != 0);
}

// Once its fence has been reached. Without the driver's word, it ran from its launch or the end of the one before.
void time_flight(Queue& queue, const Queue::Flight& flight, bool failed) noexcept {
  struct Span {
    Command& command;
    int64_t start_ns;
    int64_t end_ns;
  } span{*flight.command, std::max(flight.launched_at, queue.last_flight_end), now_ns()};
  const keel_time_fn report = [](void* sink, int64_t node, int64_t start_ns, int64_t end_ns,
                                 int32_t finished) noexcept {
    Span& whole = *static_cast<Span*>(sink);
    if (start_ns < 0 || end_ns < start_ns) return;
    if (node == KEEL_WHOLE_LAUNCH) {
      whole.start_ns = start_ns;
      whole.end_ns = end_ns;
    } else if (whole.command.has_steps) {
      note_step(&whole.command, node, start_ns, end_ns, finished);
    }
  };
  if (const auto ask = queue.processor->profiler().fence_times)
    ask(queue.processor->native(), flight.fence, report, &span);
  queue.last_flight_end = span.end_ns;
  span.command.device_ns += span.end_ns - span.start_ns;
  if (tracing(kCommands))
    record_launch(queue, span.command, span.start_ns, span.end_ns, flight.flags | (failed ? kFailed : 0));
}

void add_to_statistics(const Command& command) noexcept {
  if (!command.launched || (command.error && !command.fails_queue)) return;  // Skipped, or cancelled part-way.
  if (command.timing) command.timing->add(command.device_ns, command.fails_queue);
  if (command.step_timing && command.fails_queue) command.step_timing->add(command.step_ns, true);
}

keel_status call_unskipped(Command& command) {
  forget_last_status();
  return command.call(KEEL_OK);
}

[[noreturn]] void fail_as_callback_did(keel_status status) {
  const keel_status result = status == KEEL_TIMEOUT ? KEEL_DEVICE_ERROR : status;
  if (status == last_status()) fail(result, "a callback returned {}: {}", status_name(status), last_error());
  fail(result, "a callback returned {}", status_name(status));
}

void stop_awaiting(Errand& errand, Ref<Event> event) noexcept {
  event->completion().unwatch(errand);
  event->recall(errand.loan);
}

}  // namespace

int32_t Occupation::launch(Processor& /*processor*/, keel_launch_args& /*args*/) {
  if (const keel_status status = call_unskipped(*this); status != KEEL_OK) fail_as_callback_did(status);
  return KEEL_LAUNCH_DONE;
}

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
  const auto step_aside = [&](int64_t ns, bool until_summoned) {
    const uint64_t summons = shift.summons.load(std::memory_order_relaxed);
    turn.unlock();
    if (until_summoned) {
      shift.linger(summons, ns);
    } else {
      for (const Deadline over = Deadline::after(ns); !over.passed();) relax();
    }
    turn.relock();
  };
  uint64_t submissions_at_sleep = 0;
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
        step_aside(kBurstNs, false);  // A burst over many queues would summon it at each submission.
      }
    } else if (std::exchange(changed, false)) {
      rouse();
      // While something is running, its threads need the cores more than this one does.
      step_aside(arbiter_.holders().empty() && sleepers_ == 0 && !decision().leader ? kLingerNs : 0, true);
    } else {
      const bool naps = std::exchange(submissions_at_sleep, submissions_) != submissions_ && !is_host_;
      const auto sleep = [&](Deadline until) { shift.sleep(turn.lock, until); };
      doze(Deadline::never(), sleep, naps ? arbiter_.now() + kNapNs : kNever);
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
  // Whoever wipes out a rival's request must see the claim that came before it.
  if (const std::atomic_ref yield(*queue.yield); yield.load(std::memory_order_relaxed) != 0) {
    yield.exchange(0, std::memory_order_acquire);
  }
  queue.preempted = queue.asked_to_yield = false;
  end_preemption(queue, command);
  const int64_t launched_at = arbiter_.now();
  if (!command.launched) command.started_at = launched_at;
  uint8_t flags = std::exchange(command.launched, true) ? 0 : kFirst;
  arbiter_.begin(queue);
  refresh(queue);
  reschedule();
  const uint64_t wakes_before = wakes_;
  int64_t expected_ns = kNever;
  keel_launch_args args{.size = sizeof args,
                        .stream = queue.stream,
                        .cursor = &command.cursor,
                        .yield = queue.yield,
                        .deadline_ns = std::min(deadline.ns(), queue.launch_until),
                        .width = queue.width,
                        .flags = queue.offers_cores ? KEEL_HINT_CONTESTED : 0,
                        .report_time = is_host_ && command.has_steps ? note_step : nullptr,
                        .sink = &command,
                        .out_expected_ns = &expected_ns};
  turn.unlock();

  int32_t progress = KEEL_LAUNCH_DONE;
  const std::optional<Error> failure = attempt([&] { progress = command.launch(*processor_, args); });
  const bool issued = failure || progress == KEEL_LAUNCH_DONE;
  flags |= (issued ? kFinished : 0) | (failure ? kFailed : 0);
  const bool has_finished = is_host_ || command.occupies;
  if (has_finished && tracing(kCommands)) record_launch(queue, command, launched_at, now_ns(), flags);
  void* fence = nullptr;
  std::optional<Error> fence_failure;
  if (!has_finished) fence_failure = record_fence(queue, command, &fence);
  // Otherwise it is concluded in a task of its own, so that urgent work never waits for memory to be freed.
  const bool ends_here = has_finished && issued && !command.holds_the_last_of_something();
  if (ends_here) let_go(command);

  turn.relock();
  const bool is_in_flight = !has_finished && !command.abandoned;
  const bool is_brief = is_in_flight && expected_ns < kBriefLaunchNs;
  arbiter_.issued(queue, is_brief);
  if (queue.yield != &queue.own_yield) member_->return_yield_word(std::exchange(queue.yield, &queue.own_yield));
  if (failure) command.fail_with(*failure);
  if (fence_failure) command.fail_with(*fence_failure);
  if (!is_in_flight) {
    arbiter_.finished(queue);
    command.device_ns += arbiter_.now() - launched_at;
  } else {
    queue.flights.push_back({&command, fence, launched_at, flags, is_brief});
    ++command.flights;
  }
  if (issued) {
    command.issued = true;
    command.cancelled = false;
    if (ends_here) end_head(turn, queue);
  } else if (progress == KEEL_LAUNCH_BLOCKED) {
    queue.blocked = wakes_ == wakes_before;
    if (queue.blocked) blocked_.push_back(&queue);
  } else if (!command.cancelled) {
    refresh(queue);
    decide();
    if (queue.preempted || decision().leader != &queue || decision().alarm != kNever) {
      ++queue.interruptions;
      queue.preempted_since = arbiter_.now();
    }
  }
}

void Engine::end_preemption(Queue& queue, const Command& command) noexcept {
  if (queue.preempted_since == 0) return;
  // What the device still held of it went on running.
  const int64_t since = std::max(std::exchange(queue.preempted_since, 0), queue.last_flight_end);
  if (!queue.flights.empty() || since >= arbiter_.now()) return;
  queue.preempted_ns += arbiter_.now() - since;
  if (!tracing(kCommands)) return;
  record_on(queue, {.kind = RecordKind::preempted,
                    .start_ns = since,
                    .body = {.end_ns = arbiter_.now(), .number = command.sequence}});
}

// Waits for the oldest launch, and takes the brief ones that have ended behind it. Those that replace them then go in a
// burst, for which a device need be woken only once.
void Engine::retire(Turn& turn, Queue& queue, Deadline deadline) noexcept {
  const std::span<const Queue::Flight> flights = queue.flights;  // Only the queue's actor changes them.
  step_out(turn, queue);

  const keel_driver& table = processor_->table();
  size_t landed = 0;
  std::optional<Error> failure;
  for (const Queue::Flight& flight : flights) {
    if (landed > 0 && (failure || !flight.is_brief)) break;
    const keel_status status =
        table.fence_wait(processor_->native(), flight.fence, landed == 0 ? deadline.remaining() : 0);
    if (status == KEEL_TIMEOUT) break;
    failure = attempt([&] { processor_->driver().check(status); });
    time_flight(queue, flight, failure.has_value());
    table.fence_destroy(processor_->native(), flight.fence);
    ++landed;
  }

  turn.relock();
  for (const Queue::Flight& flight : flights.first(landed)) {
    arbiter_.finished(queue, flight.is_brief);
    --flight.command->flights;
  }
  if (failure) flights[landed - 1].command->fail_with(*failure);
  queue.flights.erase(queue.flights.begin(), queue.flights.begin() + static_cast<ptrdiff_t>(landed));
}

void Engine::begin(Turn& turn, Queue& queue) noexcept {
  auto& errand = static_cast<Errand&>(*queue.head);
  errand.engine = this;
  errand.started_at = arbiter_.now();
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
  const int64_t called_at = arbiter_.now();
  if (!skipped && command.started_at == 0) command.started_at = called_at;
  step_out(turn, queue);

  const auto is_cancelled = [&] {
    const std::lock_guard lock(mutex_);
    return command.cancelled;
  };
  bool gave_up = false;
  std::optional<Error> failure;
  if (command.is_called_at_end()) {
    set_callback_urgency(&urgency);
    failure = attempt([&] {
      const keel_status status =
          skipped ? command.call(set_last_error(skipped->status(), skipped->what())) : call_unskipped(command);
      if (status == KEEL_OK || skipped) return;
      gave_up = status == KEEL_CANCELLED && is_cancelled();
      if (gave_up) return;
      fail_as_callback_did(status);
    });
    set_callback_urgency(nullptr);
    const uint8_t flags = kFirst | kFinished | (failure ? kFailed : 0);
    if (!skipped && tracing(kCommands)) record_launch(queue, command, called_at, now_ns(), flags);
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
  if (!queue.head || !queue.head->launched) end_preemption(queue, command);
  add_to_statistics(command);
  if (std::exchange(queue.blocked, false)) std::erase(blocked_, &queue);
  if (command.fails_queue && !queue.options.synchronous) {
    queue.failure = command.error;
    queue.pass_failure_to_owner();
    for (Command* later = queue.head.get(); later; later = later->next.get()) {
      later->error = command.error;
      later->fails_queue = false;
    }
  }
  turn.ended->ended_at = arbiter_.now();
  turn.ended->mark_ended();
  if (queue.head) return;
  --active_count_;
  if (queue.solo) --active_solo_count_;
  retire_if_done(turn, queue);
}

}  // namespace keel
