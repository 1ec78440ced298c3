// A queue's state. It belongs to the engine, which changes it under its lock.
#pragma once

#include <condition_variable>
#include <thread>
#include <vector>

#include "sched/command.h"
#include "sched/policy/arbiter.h"
#include "sched/terms.h"

namespace keel {

class Queue final : public Counted, public Contender {
 public:
  // The most launches that a device holds at once. Two keep it busy, and urgent work waits for no more than these.
  static constexpr size_t kWindow = 2;

  // A launch that the device has been given and has not been seen to finish.
  struct Flight {
    Command* command;
    void* fence;
    int64_t launched_at;
    uint8_t flags;  // Of its record.
    bool is_brief;
  };
  struct Times {
    int64_t device_ns = 0;
    int64_t waiting_ns = 0;
    int64_t preempted_ns = 0;
  };
  // Boards hold these numbers.
  enum class State : int64_t { idle, running, waiting, blocked, callback, suspended, failed };

  Queue(const Device& device, const QueueOptions& given);
  ~Queue() override;

  void push(Ref<Command> command) noexcept;
  Ref<Command> pop() noexcept;
  [[nodiscard]] bool busy() const noexcept { return actor != std::thread::id(); }
  [[nodiscard]] bool held() const noexcept { return suspended || process_suspended || asking; }
  // Its first command is an Occupation, which a waiting caller must leave to the workers.
  [[nodiscard]] bool occupying() const noexcept { return head && head->occupies; }
  // The command that could go to the device next, as far as this queue's order is concerned.
  [[nodiscard]] Command* next_work() const noexcept;
  // How many of its first commands have ended, or are wholly in the device.
  [[nodiscard]] uint64_t issued() const noexcept;
  // Its first command, if that is an errand which has begun and is not being ended.
  [[nodiscard]] Errand* parked_errand() const noexcept { return parked ? static_cast<Errand*>(head.get()) : nullptr; }
  // Whether its first command is no work, and has nothing more to wait for.
  [[nodiscard]] bool head_is_due() const noexcept;
  [[nodiscard]] State state() const noexcept;
  [[nodiscard]] Times times(int64_t now) const noexcept {
    return {device_ns + unscheduled_ns.load(std::memory_order_relaxed), waiting_ns(now),
            preempted_ns + (preempted_since != 0 ? now - preempted_since : 0)};
  }
  // Of its first command, with all that is lent to it.
  // The process's floor is divided among its `active` queues.
  [[nodiscard]] Urgency current_urgency(const Terms& process, size_t active) noexcept;
  void borrow(const Loan& loan) noexcept;
  // Once it is released and has no commands, though its events may keep it for long.
  void drop_workspace() noexcept;
  [[nodiscard]] int64_t due(const Terms& process) const noexcept;

  [[nodiscard]] bool belongs_to(const Device& device) const noexcept { return owner.get() == &device.ledger(); }
  // A failure that the user never saw, and can no longer ask this queue about, is its context's to report.
  void pass_failure_to_owner() noexcept {
    if (released && failure && !failure_seen && !owner->unreported) owner->unreported = failure;
  }
  void ask_to_yield() noexcept {
    asked_to_yield = true;
    std::atomic_ref(*yield).store(1, std::memory_order_relaxed);
  }

  const Ref<Processor> processor;
  const Ref<Device::Ledger> owner;
  const int64_t id;
  const QueueOptions options;
  Terms terms;
  int64_t deadline_since = 0;  // Commands that came before it had a deadline count from here.
  void* stream = nullptr;

  std::mutex workspace_mutex;               // For one who grows it. It comes before the engine's.
  std::atomic<int64_t> workspace_bytes{0};  // Only grows, so submitters check it without a lock.
  Charge workspace_charge;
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
  bool process_suspended = false;
  bool solo = false;     // Its call is done by the caller alone. Such calls need no scheduler among themselves.
  bool asking = false;   // Its caller is in an interrupt function, whose own calls must not wait for this queue.
  bool blocked = false;  // Until the driver's next wake-up.
  bool parked = false;   // See `parked_errand`.
  bool acted_by_worker = false;  // `actor` is one of the engine's threads.
  bool awaited_at_once = false;  // Its last command was, so its next may well be.
  bool callback_yields = false;  // `actor` is a callback that has stopped for now.
  std::thread::id actor;         // One thread at a time acts for a queue, outside the lock.
  int32_t helpers = 0;           // Waiting callers, who do its work in place of the engine's threads.
  int32_t sleepers = 0;
  std::condition_variable changed;
  int64_t interruptions = 0;
  int64_t late = 0;
  int64_t preempted_since = 0;  // When its first command was interrupted, if it has not gone on since.
  int64_t preempted_ns = 0;
  int64_t last_flight_end = 0;
  std::atomic<int64_t> unscheduled_ns{0};  // Of runs that the engine never saw.
  Times times_at_reset;
  mutable std::atomic<uint32_t> named_in_epoch{0};

  Loan* loans = nullptr;
  Urgency borrowed = Urgency::none();    // Their sum,
  uint64_t borrowed_until = UINT64_MAX;  // which holds until this command has ended.
  Urgency lent = Urgency::none();        // To what its errand awaits.
  bool owes = false;                     // That loan is out of date, and the queue is in the engine's list of such.
  Ref<Queue> next_owing;
  size_t place = 0;  // Among the engine's queues.
  size_t chore_place = kNotInHeap;

  // Of the launch under way.
  bool preempted = false;
  bool asked_to_yield = false;
  bool offers_cores = false;
  uint32_t* yield = &own_yield;  // In a domain it is on the board.
  // Read between tiles by every working thread, so it shares its cache line with nothing that submitters write.
  alignas(64) uint32_t own_yield = 0;
};

const char* state_name(Queue::State state) noexcept;

}  // namespace keel
