#include "sched/queue.h"

namespace keel {

QueueOptions QueueOptions::parse(std::span<const keel_attr> options) {
  static constexpr keel_attr_spec kSpecs[] = {
      spec::integer("priority", 0, {-1000, 1000}, ""),
      spec::integer("depth", 4096, {1, 1 << 20}, ""),
      spec::integer("submit_timeout_ns", KEEL_FOREVER, {.minimum = KEEL_FOREVER}, ""),
  };
  const Attrs bound = bind_attrs(kSpecs, options, "options", "a queue");
  return {.priority = static_cast<int32_t>(bound.view().integer("priority")),
          .depth = static_cast<uint64_t>(bound.view().integer("depth")),
          .submit_timeout_ns = bound.view().integer("submit_timeout_ns")};
}

Queue::Queue(const Device& device, const QueueOptions& given)
    : processor(device.processor()),
      owner(device.ledger()),
      options(given),
      width(device.width()),
      capacity(device.capacity()) {
  if (processor->is_host()) return;
  flights.reserve(kWindow);
  processor->driver().check(processor->table().stream_create(processor->native(), options.priority, &stream));
}

Queue::~Queue() {
  if (!processor->is_host()) processor->table().stream_destroy(processor->native(), stream);
}

void Queue::push(Ref<Command> command) noexcept {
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
  if (suspended) return nullptr;
  Command* command = head.get();
  for (; command && command->issued; command = command->next.get()) {
    if (command->alone || command->error || command->role == Command::Role::callback) return nullptr;
  }
  if (!command || command->role != Command::Role::work || command->stopped()) return nullptr;
  return command->alone && command != head.get() ? nullptr : command;
}

}  // namespace keel
