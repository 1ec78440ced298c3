// The handles through which users reach an engine: a context, its queues, and their events.
#pragma once

#include "device/profilers.h"
#include "profile/recorder.h"
#include "sched/direct_queues.h"
#include "sched/engines.h"

namespace keel {

// The lease is a base so that it is taken before the driver's context opens, and kept until that has closed.
class Context final : private EngineLease, public Device {
 public:
  // One that is not `counted` runs nothing, and so keeps no thread from being joined and joins no domain.
  Context(std::string_view name, const ContextOptions& options, bool counted = true);
  ~Context() override;

  // Every Device is one.
  static Context& of(Device& device) noexcept { return static_cast<Context&>(device); }

  using EngineLease::engine;
  void configure(const ContextOptions& options);
  // Those of its runs without a queue, and the defaults of its queues.
  [[nodiscard]] Terms terms() { return direct_queues_->terms(); }
  [[nodiscard]] Ref<Facts> describe();
  [[nodiscard]] bool close(Deadline deadline);

  // For runs without a queue.
  void run(Ref<Command> command);
  void reserve(int64_t workspace_bytes);
  [[nodiscard]] DirectQueues::Lease lease(int64_t workspace_bytes) { return {*direct_queues_, workspace_bytes}; }
  // Whether all of its runs are done by their own threads alone.
  [[nodiscard]] bool is_solo() const noexcept { return width() == 1 && processor().is_host(); }
  [[nodiscard]] bool is_realtime() const noexcept { return realtime_; }
  // For a solo run that holds a lease: null if it must be scheduled, or else the word that says when it must after all.
  [[nodiscard]] const uint32_t* unscheduled_yield_word() const noexcept {
    static constexpr uint32_t kNeverSet = 0;
    if (realtime_) return &kNeverSet;
    const uint32_t* const word = engine().contest_word();
    return __atomic_load_n(word, __ATOMIC_RELAXED) != 0 || tracing(kCommands | kNodes) ? nullptr : word;
  }
  // A context in which to wrap the caller's host memory: this one, if it is on the host.
  Context& host();

 private:
  std::optional<DirectQueues> direct_queues_;  // It goes before the engine is told that the context has.
  const int32_t callers_;
  const bool realtime_;
  std::mutex mutex_;
  Ref<Context> host_;
  bool counted_open_;
  bool asked_for_policy_;
  std::optional<OpenNotice> notice_;
};

class CommandEvent final : public Event {
 public:
  CommandEvent(Context& context, Queue& queue, Command& command) noexcept
      : context_(context), queue_(queue), command_(command) {}

  [[nodiscard]] Completion& completion() const noexcept override { return *command_; }
  [[nodiscard]] bool await(Deadline deadline) override {
    return context_->engine().wait(*queue_, command_->sequence, deadline);
  }
  void cancel() noexcept override { context_->engine().cancel(*queue_, *command_); }
  void lend(Loan& loan, const Urgency& urgency) noexcept override {
    context_->engine().lend(*queue_, command_->sequence, loan, urgency);
  }
  void recall(Loan& loan) noexcept override { context_->engine().recall(*queue_, loan); }
  void add_times(Facts& facts) const override;

 private:
  Ref<Context> context_;
  Ref<Queue> queue_;
  Ref<Command> command_;
};

// The user's hold on a queue, which itself lasts until its commands have ended.
class QueueHandle final : public Object {
 public:
  static constexpr Kind kKind = Kind::queue;
  QueueHandle(Context& context, const QueueOptions& options);
  ~QueueHandle() override;

  [[nodiscard]] Context& context() const noexcept { return *context_; }
  [[nodiscard]] Engine& engine() const noexcept { return context_->engine(); }
  [[nodiscard]] Queue& queue() const noexcept { return *queue_; }

  // Gives the command's event, if it is wanted.
  Ref<Event> submit(Ref<Command> command, bool want_event) const;
  // Holds later commands back until `event` has ended.
  void await(Event& event) const;

 private:
  Ref<Context> context_;
  Ref<Queue> queue_;
};

}  // namespace keel
