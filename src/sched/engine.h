// The scheduler of one processor, shared by all of its contexts.
//
// One lock guards every queue. A queue moves by tasks (launch, retire, call, end), which run outside the lock on a
// caller who is waiting for that queue or, failing that, on one of the engine's threads. Whoever changes anything calls
// `reschedule` before letting go of the lock, so no task is ever left with nobody to notice it.
#pragma once

#include <condition_variable>
#include <mutex>
#include <vector>

#include "base/facts.h"
#include "base/time.h"
#include "sched/queue.h"
#include "sched/workers.h"

namespace keel {

class Engine {
 public:
  explicit Engine(ProcessorId id);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  [[nodiscard]] Processor& processor() const noexcept { return *processor_; }

  // Grows the queue's workspace.
  void reserve(Queue& queue, int64_t bytes);
  void submit(const Device& device, Queue& queue, Ref<Command> command);
  // Submits to an idle queue and does the work on this thread, as far as that is possible.
  void run(const Device& device, Queue& queue, Ref<Command> command);

  // These give false if the deadline comes first.
  [[nodiscard]] bool wait(Queue& queue, uint64_t sequence, Deadline deadline);
  [[nodiscard]] bool synchronize(Queue& queue, Deadline deadline);
  [[nodiscard]] bool synchronize(const Device& device, Deadline deadline);
  [[nodiscard]] bool suspend(Queue& queue, Deadline deadline);
  [[nodiscard]] bool drain(Device& device, Deadline deadline);

  void resume(Queue& queue) noexcept;
  void cancel(Queue& queue) noexcept;
  void cancel(Queue& queue, Command& command) noexcept;
  void reset(Queue& queue) noexcept;
  [[nodiscard]] Ref<Facts> facts(const Queue& queue);

  // A queue that the user has a handle to. Its failure is its device's too.
  void add_handle(Queue& queue);
  void remove_handle(Queue& queue) noexcept;

  // Something outside has changed: an awaited command has ended, or the driver can go on.
  void wake() noexcept;

  void context_opened() noexcept;
  // The last one joins the threads, unless it is one of them.
  void context_closed() noexcept;
  [[nodiscard]] bool idle() noexcept;

 private:
  enum class Task : uint8_t { none, launch, retire, call, end };

  // The lock, with what must be done once it is released: destructors may call the driver, or other engines.
  class Turn {
   public:
    explicit Turn(std::mutex& mutex) : lock(mutex) {}
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() { unlock(); }
    void unlock() noexcept;

    std::unique_lock<std::mutex> lock;
    Ref<Command> ended;
    Ref<Queue> emptied;
  };

  void enqueue(Queue& queue, Ref<Command> command);
  bool wait(Turn& turn, Queue& queue, uint64_t sequence, Deadline deadline);
  bool wait_for_all(Turn& turn, const Device& device, bool even_synchronous, Deadline deadline);
  void sleep(Turn& turn, Deadline deadline);
  void cancel_all(Queue& queue) noexcept;

  // In dispatch.cpp.
  [[nodiscard]] Queue* most_urgent() const noexcept;
  [[nodiscard]] bool fits(const Queue& queue) const noexcept;
  [[nodiscard]] Task task_of(const Queue& queue, const Queue* urgent) const noexcept;
  [[nodiscard]] std::pair<Queue*, Task> task_for_worker(const Queue* urgent) const noexcept;
  void reschedule() noexcept;
  void serve(Workers::Shift& shift) noexcept;
  void perform(Turn& turn, Queue& queue, Task task, Deadline deadline, bool by_worker) noexcept;
  void launch(Turn& turn, Queue& queue, Command& command, Deadline deadline) noexcept;
  void retire(Turn& turn, Queue& queue, Deadline deadline) noexcept;
  void conclude(Turn& turn, Queue& queue) noexcept;
  void end_head(Turn& turn, Queue& queue) noexcept;

  const Ref<Processor> processor_;
  const bool is_host_;
  const Error cancellation_{KEEL_CANCELLED, "the command was cancelled"};

  alignas(64) std::mutex mutex_;
  std::vector<Ref<Queue>> active_;  // The queues that have commands.
  int32_t sleepers_ = 0;
  int32_t width_in_use_ = 0;
  size_t window_in_use_ = 0;
  uint64_t launches_ = 0;
  uint64_t wakes_ = 0;
  std::condition_variable changed_;  // For waiting callers.
  std::vector<Queue*> handles_;
  int32_t open_contexts_ = 0;
  Workers workers_;
};

}  // namespace keel
