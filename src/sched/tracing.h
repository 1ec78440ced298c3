// What queues and their commands put into a trace. All but the first are for when `tracing` says so.
#pragma once

#include "profile/recorder.h"
#include "sched/queue.h"

namespace keel {

// `kind` is a KEEL_MARK_...
Ref<Command> make_queue_mark(int32_t kind, std::string_view text);

// Records on the queue's track.
void record_on(const Queue& queue, Record record) noexcept;
// The command must still hold what it uses.
void record_launch(const Queue& queue, const Command& command, int64_t start_ns, int64_t end_ns,
                   uint8_t flags) noexcept;

// Records the call that submits a command, if it does.
class Submitting {
 public:
  Submitting(const Queue& queue, const Command& command) noexcept : queue_(queue), command_(command) {
    if (tracing(kCommands)) begin();
  }
  Submitting(const Submitting&) = delete;
  Submitting& operator=(const Submitting&) = delete;
  ~Submitting() {
    if (kept_) end();
  }

 private:
  void begin() noexcept;
  void end() noexcept;

  const Queue& queue_;
  const Command& command_;
  Ref<const Command> kept_;
  int64_t start_ns_ = 0;
};

}  // namespace keel
