#include "sched/queue.h"

#include "sched/policy/window.h"

namespace keel {
namespace {

std::atomic<int64_t> queues_so_far{0};

}  // namespace

Queue::Queue(const Device& device, const QueueOptions& given)
    : Contender(device.width(), device.capacity()),
      processor(device.processor()),
      owner(device.ledger()),
      id(++queues_so_far),
      options(given),
      terms(given.terms),
      workspace_charge(device.budget()) {
  const auto adopt = processor->interop().stream_adopt;
  if (options.adopted_stream && !adopt) {
    fail(KEEL_UNSUPPORTED, "device: '{}' has no streams that a queue could adopt", processor->name());
  }
  if (processor->is_host()) return;
  flights.reserve(kWindow + kMostBrief);
  processor->driver().check(options.adopted_stream
                                ? adopt(processor->native(), *options.adopted_stream, &stream)
                                : processor->table().stream_create(processor->native(), terms.priority, &stream));
}

Queue::~Queue() {
  if (!processor->is_host()) processor->table().stream_destroy(processor->native(), stream);
}

void Queue::push(Ref<Command> command) noexcept {
  command->queue = this;
  command->sequence = ++submitted;
  Command* const last = std::exchange(tail, command.get());
  (last ? last->next : head) = std::move(command);
}

Ref<Command> Queue::pop() noexcept {
  Ref<Command> first = std::move(head);
  head = std::move(first->next);
  if (!head) tail = nullptr;
  ++completed;
  return first;
}

Command* Queue::next_work() const noexcept {
  if (held()) return nullptr;
  // Those before the last in flight let it pass. If one has failed since, it is first by the next launch, since all
  // before it have landed.
  Command* command = flights.empty() || head->error ? head.get() : flights.back().command;
  for (; command && command->issued; command = command->next.get()) {
    if (command->alone || command->error || command->role == Command::Role::callback) return nullptr;
  }
  if (!command || command->role != Command::Role::work || command->stopped()) return nullptr;
  return command->alone && command != head.get() ? nullptr : command;
}

uint64_t Queue::issued() const noexcept {
  uint64_t last = completed;
  const Command* command = head.get();
  for (; command && command->issued && command->flights > 0 && !command->error; command = command->next.get()) ++last;
  return last;
}

bool Queue::head_is_due() const noexcept {
  if (!head || head->role == Command::Role::work || held()) return false;
  if (parked) return parked_errand()->awaited->completion().ended();
  return head->role != Command::Role::errand;
}

Queue::State Queue::state() const noexcept {
  if (held()) return State::suspended;
  if (failure) return State::failed;
  if (!head) return State::idle;
  if (holds > 0) return State::running;
  if (wants || callback_yields) return State::waiting;
  return head->role == Command::Role::callback ? State::callback : State::blocked;
}

int64_t Queue::due(const Terms& process) const noexcept {
  const int64_t deadline_ns = process.applied_to(terms).deadline_ns;
  return head && deadline_ns > 0 ? std::max(head->submitted_at, deadline_since) + deadline_ns : kNever;
}

void Queue::borrow(const Loan& loan) noexcept {
  if (loan.sequence <= completed) return;
  borrowed.inherit(loan.urgency);
  borrowed_until = std::min(borrowed_until, loan.sequence);
}

Urgency Queue::current_urgency(const Terms& process, size_t active) noexcept {
  Urgency total{process.priority + terms.priority, terms.share, due(process), terms.floor};
  if (process.floor > 0) total.floor = std::max<int64_t>(total.floor, process.floor / std::max<int64_t>(active, 1) + 1);
  if (!loans) return total;
  if (completed >= borrowed_until) {
    borrowed = Urgency::none();
    borrowed_until = UINT64_MAX;
    for (const Loan* loan = loans; loan; loan = loan->next) borrow(*loan);
  }
  total.inherit(borrowed);
  return total;
}

void Queue::drop_workspace() noexcept {
  const std::lock_guard lock(workspace_mutex);
  workspace = {};
  workspace_charge.reduce(workspace_bytes.exchange(0));
}

const char* state_name(Queue::State state) noexcept {
  constexpr std::array kNames = {"idle", "running", "waiting", "blocked", "callback", "suspended", "failed"};
  return static_cast<size_t>(state) < kNames.size() ? kNames[static_cast<size_t>(state)] : "unknown";
}

}  // namespace keel
