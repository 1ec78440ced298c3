// One entry of a queue.
#pragma once

#include <keel/queue.h>

#include <atomic>
#include <optional>

#include "device/storage.h"
#include "sched/event.h"

namespace keel {

// A subclass says what the command does and holds what it uses. The engine keeps the public fields, under its lock.
class Command : public Counted, public Completion {
 public:
  enum class Role : uint8_t {
    work,      // Goes to the device.
    marker,    // Does nothing, once `awaited` has ended.
    callback,  // Runs the user's code.
  };
  explicit Command(Role given) noexcept : role(given) {}

  // These run without the engine's lock. For work: gives a KEEL_LAUNCH_ value.
  virtual int32_t launch(Processor& /*processor*/, keel_launch_args& /*args*/) { return KEEL_LAUNCH_DONE; }
  // For work, once the device has done all of it without failing.
  virtual void complete() noexcept {}
  virtual keel_status call(keel_status /*status*/) { return KEEL_OK; }
  // Drops what the command holds. This comes before it is seen to end, so whoever waited can reuse the memory.
  virtual void let_go() noexcept {}

  [[nodiscard]] bool stopped() const noexcept { return cancelled || error; }
  // The first failure is the one reported.
  void fail_with(const Error& failure) noexcept {
    if (error) return;
    error = failure;
    fails_queue = true;
  }

  const Role role;
  bool alone = false;   // The host reads or writes its memory, so nothing else of its queue may be in the device.
  bool issued = false;  // Nothing of it remains to be launched.
  bool cancelled = false;
  bool abandoned = false;    // The device may be using its memory for ever, so that is never given back.
  bool fails_queue = false;  // `error` is its own, and not one passed down from a command before it.
  int32_t flights = 0;
  uint64_t sequence = 0;
  uint64_t cursor = 0;
  int64_t workspace_bytes = 0;
  Ref<Storage> workspace;  // The queue's, as it was at the first launch.
  Ref<Event> awaited;
  Ref<Command> next;
};

class CallbackCommand final : public Command {
 public:
  CallbackCommand(keel_callback_fn callback, void* user) noexcept
      : Command(Role::callback), callback_(callback), user_(user) {}
  keel_status call(keel_status status) override { return callback_(user_, status); }

 private:
  keel_callback_fn callback_;
  void* user_;
};

}  // namespace keel
