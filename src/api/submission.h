// The `queue, out_event` that end many calls.
#pragma once

#include "api/facade.h"
#include "sched/context.h"

namespace keel {

class Submission {
 public:
  // Made before anything else is checked, so that `*out_event` is NULL after any failure.
  Submission(keel_queue* queue, keel_event** out_event) : out_event_(out_event) {
    if (out_event) *out_event = nullptr;
    if (queue) queue_ = &from_handle<QueueHandle>(queue, "queue");
    if (!queue && out_event) refuse("out_event: expected NULL, since a call with no queue has no event");
  }

  [[nodiscard]] bool is_queued() const noexcept { return queue_ != nullptr; }

  // The context that will run a command meant for `own`.
  [[nodiscard]] Context& context(Context& own) const {
    if (!queue_) return own;
    if (&queue_->engine() != &own.engine()) {
      refuse("queue: expected one on {}, got one on {}", own.processor().name(), queue_->context().processor().name());
    }
    return queue_->context();
  }

  // Null for a direct call.
  [[nodiscard]] const Queue* queue() const noexcept { return queue_ ? &queue_->queue() : nullptr; }

  void send(Context& own, Ref<Command> command) const {
    if (!queue_) return own.run(std::move(command));
    (void)context(own);
    Ref<Event> event = queue_->submit(std::move(command), out_event_ != nullptr);
    if (out_event_) *out_event_ = to_handle<keel_event>(std::move(event));
  }

  // For a call that is queued.
  void reserve(Context& own, int64_t workspace_bytes) const {
    context(own).engine().reserve(queue_->queue(), workspace_bytes);
  }

 private:
  QueueHandle* queue_ = nullptr;
  keel_event** out_event_;
};

}  // namespace keel
