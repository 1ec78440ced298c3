// A queue's state. It belongs to the engine, which changes it under its lock.
#pragma once

#include <thread>
#include <vector>

#include "sched/command.h"

namespace keel {

struct QueueOptions {
  int32_t priority = 0;
  uint64_t depth = 1;
  int64_t submit_timeout_ns = KEEL_FOREVER;
  bool synchronous = false;  // Lent to one call, which takes any failure with it.

  static QueueOptions parse(std::span<const keel_attr> options);
};

class Queue final : public Counted {
 public:
  // The most launches that a device holds at once. Two keep it busy, and urgent work waits for no more than these.
  static constexpr size_t kWindow = 2;

  // A launch that the device has been given and has not been seen to finish.
  struct Flight {
    Command* command;
    void* fence;
  };

  Queue(const Device& device, const QueueOptions& given);
  ~Queue() override;

  void push(Ref<Command> command) noexcept;
  Ref<Command> pop() noexcept;
  [[nodiscard]] bool busy() const noexcept { return actor != std::thread::id(); }
  // The command that could go to the device next, as far as this queue's order is concerned.
  [[nodiscard]] Command* next_work() const noexcept;
  [[nodiscard]] bool belongs_to(const Device& device) const noexcept { return owner.get() == &device.ledger(); }
  // A failure that the user never saw, and can no longer ask this queue about, is its context's to report.
  void pass_failure_to_owner() noexcept {
    if (released && failure && !failure_seen && !owner->unreported) owner->unreported = failure;
  }
  void ask_to_yield() noexcept { std::atomic_ref(yield).store(1, std::memory_order_relaxed); }

  const Ref<Processor> processor;
  const Ref<Device::Ledger> owner;
  const QueueOptions options;
  const int32_t width;
  const int32_t capacity;
  void* stream = nullptr;
  std::atomic<int64_t> workspace_bytes{0};  // Only grows, so submitters check it without the lock.
  Ref<Storage> workspace;

  Ref<Command> head;
  Command* tail = nullptr;
  uint64_t submitted = 0;
  uint64_t completed = 0;
  std::vector<Flight> flights;
  std::optional<Error> failure;

  bool failure_seen = false;
  bool released = false;  // The user has no handle to it any more.
  bool suspended = false;
  bool launching = false;
  bool preempted = false;        // The launch under way was asked to yield for another queue.
  bool acted_by_worker = false;  // `actor` is one of the engine's threads.
  std::thread::id actor;         // One thread at a time acts for a queue, outside the lock.
  int32_t helpers = 0;           // Waiting callers, who do its work in place of the engine's threads.
  uint64_t last_served = 0;
  uint64_t blocked_until = 0;  // A count of the driver's wake-ups.
  int64_t interruptions = 0;

  // Read between tiles by every working thread, so it shares its cache line with nothing that submitters write.
  alignas(64) uint32_t yield = 0;
};

}  // namespace keel
