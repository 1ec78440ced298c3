// One entry of a queue.
#pragma once

#include <keel/queue.h>

#include "device/storage.h"
#include "profile/record.h"
#include "profile/statistics.h"
#include "sched/event.h"
#include "sched/policy/standing.h"

namespace keel {

class Engine;
class Queue;

// A subclass says what the command does and holds what it uses. The engine keeps the public fields, under its lock.
class Command : public Counted, public Completion {
 public:
  enum class Role : uint8_t {
    work,      // Goes to the device.
    marker,    // Does nothing.
    callback,  // Runs the user's code.
    errand,    // Waits for something outside the engine.
  };
  explicit Command(Role given) noexcept : role(given) {}

  // These run without the engine's lock. For work: gives a KEEL_LAUNCH_ value.
  virtual int32_t launch(Processor& /*processor*/, keel_launch_args& /*args*/) { return KEEL_LAUNCH_DONE; }
  // For work, once the device has done all of it without failing.
  virtual void complete() noexcept {}
  virtual keel_status call(keel_status /*status*/) { return KEEL_OK; }
  // Drops what the command holds. This comes before it is seen to end, so whoever waited can reuse the memory.
  virtual void let_go() noexcept {}
  // Whether that would free memory, which can take long.
  [[nodiscard]] virtual bool holds_the_last_of_something() const noexcept { return false; }
  // For a trace: adds what it knows to the record of one of its launches.
  virtual void describe(Record& /*record*/) const noexcept {}
  // If it `has_steps`: as a keel_time_fn.
  virtual void note_step(int64_t /*node*/, int64_t /*start_ns*/, int64_t /*end_ns*/, bool /*finished*/) noexcept {}

  [[nodiscard]] bool stopped() const noexcept { return cancelled || error; }
  // Whether ending it includes `call`. An occupation that is skipped is told so.
  [[nodiscard]] bool is_called_at_end() const noexcept { return role == Role::callback || (occupies && !launched); }
  // The first failure is the one reported.
  void fail_with(const Error& failure) noexcept {
    if (error) return;
    error = failure;
    fails_queue = true;
  }

  const Role role;
  bool alone = false;        // The host reads or writes its memory, so nothing else of its queue may be in the device.
  bool occupies = false;     // It is an Occupation.
  bool issued = false;       // Nothing of it remains to be launched.
  bool cancelled = false;    // Once it is issued, only a callback can still heed this.
  bool abandoned = false;    // The device may be using its memory for ever, so that is never given back.
  bool fails_queue = false;  // `error` is its own, and not one passed down from a command before it.
  int32_t flights = 0;
  uint64_t sequence = 0;
  uint64_t cursor = 0;
  int64_t submitted_at = 0;  // It may be too early, unless its queue had a deadline then.
  int64_t started_at = 0;    // It stays 0 if the command is skipped.
  int64_t ended_at = 0;
  int64_t workspace_bytes = 0;
  Ref<Storage> workspace;  // The queue's, as it was at the first launch.
  Ref<Command> next;
  Queue* queue = nullptr;  // From its submission until it ends.

  const char* name = "";  // It lasts until the library is unloaded. A command with none is not traced.
  bool has_steps = false;
  bool launched = false;
  Timing* timing = nullptr;
  int64_t device_ns = 0;
  Timing* step_timing = nullptr;  // Of a step that is part done, and its time so far.
  int64_t step_ns = 0;
};

class CallbackCommand : public Command {
 public:
  CallbackCommand(keel_callback_fn callback, void* user, Role given = Role::callback) noexcept
      : Command(given), callback_(callback), user_(user) {
    name = "callback";
  }
  void describe(Record& record) const noexcept override { record.kind = RecordKind::callback; }
  keel_status call(keel_status status) override { return callback_(user_, status); }

 private:
  keel_callback_fn callback_;
  void* user_;
};

// Work whose one launch is the user's callback. As on the host, it has left the device when that returns.
class Occupation final : public CallbackCommand {
 public:
  Occupation(keel_callback_fn callback, void* user) noexcept : CallbackCommand(callback, user, Role::work) {
    name = "occupy";
    alone = occupies = true;
  }
  int32_t launch(Processor& processor, keel_launch_args& args) override;
};

// A waiter's urgency, lent to a queue until one of its commands has ended. It is under the borrower's lock.
struct Loan {
  Urgency urgency = Urgency::none();
  uint64_t sequence = 0;
  Loan* next = nullptr;
  Loan** link = nullptr;  // What points to it, while it is listed.
  bool recalled = false;
};

// The urgency of the callback that this thread is in, or null.
const Urgency* callback_urgency() noexcept;
void set_callback_urgency(const Urgency* urgency) noexcept;

// Holds back its queue alone until an event has ended, and takes that event's result.
class Errand : public Command, public Completion::Watcher {
 public:
  // Cancelling the command cancels an event that is its own, and waits for that. Any other is just left.
  explicit Errand(bool own_event = true) noexcept : Command(Role::errand), owns_event(own_event) {}

  // Called when its turn comes, without the engine's lock, unless it is skipped. It may throw, and must not wait.
  virtual Ref<Event> begin() = 0;

  const bool owns_event;
  bool cancel_forwarded = false;
  Ref<Event> awaited;
  Loan loan;
  Engine* engine = nullptr;

 private:
  void on_end() noexcept final;
};

class EventWait final : public Errand {
 public:
  explicit EventWait(Event& event) noexcept : Errand(false), event_(event) {}
  Ref<Event> begin() override { return std::move(event_); }
  void let_go() noexcept override { event_ = {}; }

 private:
  Ref<Event> event_;
};

}  // namespace keel
