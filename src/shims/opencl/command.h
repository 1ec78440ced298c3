// An OpenCL command as a lane's job. One that is held is enqueued at once all the same, behind a user event, so that
// the runtime checks it, captures its arguments and orders it as it would have.
#pragma once

#include <CL/cl_layer.h>

#include <mutex>

#include "shims/lane.h"

namespace keel::shim::opencl {

// The layer below this one, or the vendor.
extern cl_icd_dispatch next;

// A reference to an event.
class Event {
 public:
  Event() = default;
  static Event adopt(cl_event event) noexcept { return Event(event); }
  // Empty if `event` is not one.
  static Event share(cl_event event) noexcept {
    return Event(event && next.clRetainEvent(event) == CL_SUCCESS ? event : nullptr);
  }
  Event(Event&& other) noexcept : event_(std::exchange(other.event_, nullptr)) {}
  Event& operator=(Event&& other) noexcept {
    std::swap(event_, other.event_);
    return *this;
  }
  ~Event() {
    if (event_) next.clReleaseEvent(event_);
  }

  [[nodiscard]] cl_event get() const noexcept { return event_; }
  [[nodiscard]] cl_int status() const noexcept;
  [[nodiscard]] bool has_ended() const noexcept { return status() <= CL_COMPLETE; }
  // False if the runtime will not.
  bool ring_at_end(Bell& bell) noexcept;

 private:
  explicit Event(cl_event event) noexcept : event_(event) {}

  cl_event event_ = nullptr;
  bool rings_ = false;
};

struct Queue final : Stream {
  Queue(cl_command_queue given, cl_context its_context, Lane& its_lane, bool in_order)
      : Stream(in_order), context(its_context), lane(its_lane), native(given) {}

  // Adds those of a wait list that are not in this queue's order anyway. Under `enqueuing`.
  void note(const cl_event* events, cl_uint count, std::vector<Event>& awaited) const;
  // Notes what later commands wait for through one that is not scheduled. Under `enqueuing`.
  void wait_behind(const cl_event* events, cl_uint count);

  cl_context context;
  Lane& lane;
  // Held across an enqueuing call, so that the lane sees the runtime's order. A callback may come in during one.
  std::recursive_mutex enqueuing;
  std::vector<Event> barriers;

  std::mutex flushing;
  cl_command_queue native;  // Null once the program has released it. Changed under `flushing`.
  int64_t references = 1;   // The program's. Under the lock of the list of queues.
};

class Command final : public Job {
 public:
  explicit Command(Queue& queue) noexcept : queue_(queue) {}
  ~Command() override { start(); }

  bool is_ready() noexcept override;
  void start() noexcept override;
  bool has_ended() noexcept override { return doomed_ || event.has_ended(); }
  bool is_running() noexcept override { return event.status() == CL_RUNNING; }
  bool watch(Bell& bell, bool started) noexcept override;

  Event event;
  Event gate;
  std::vector<Event> awaited;

 private:
  Queue& queue_;
  size_t awaited_so_far_ = 0;
  bool doomed_ = false;  // What it awaits has failed. Some runtimes then leave it queued for ever.
  bool flushed_ = false;
};

}  // namespace keel::shim::opencl
