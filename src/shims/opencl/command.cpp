#include "shims/opencl/command.h"

#include <span>

namespace keel::shim::opencl {

cl_icd_dispatch next;

cl_int Event::status() const noexcept {
  cl_int status = CL_COMPLETE;
  next.clGetEventInfo(event_, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
  return status;
}

bool Event::ring_at_end(Bell& bell) noexcept {
  const auto ring = [](cl_event, cl_int, void* rung) { static_cast<Bell*>(rung)->ring(); };
  rings_ = rings_ || next.clSetEventCallback(event_, CL_COMPLETE, ring, &bell) == CL_SUCCESS;
  return rings_;
}

void Queue::note(const cl_event* events, cl_uint count, std::vector<Event>& awaited) const {
  for (cl_event given : std::span(events, events ? count : 0)) {
    cl_command_queue owner = nullptr;
    if (!given || next.clGetEventInfo(given, CL_EVENT_COMMAND_QUEUE, sizeof owner, &owner, nullptr) != CL_SUCCESS) {
      continue;
    }
    if (in_order() && owner == native) continue;
    if (Event event = Event::share(given); event.status() != CL_COMPLETE) awaited.push_back(std::move(event));
  }
}

void Queue::wait_behind(const cl_event* events, cl_uint count) {
  note(events, count, barriers);
  std::erase_if(barriers, [](const Event& event) { return event.has_ended(); });
}

bool Command::is_ready() noexcept {
  for (; awaited_so_far_ < awaited.size(); ++awaited_so_far_) {
    const cl_int status = awaited[awaited_so_far_].status();
    if (status > CL_COMPLETE) return false;
    doomed_ = doomed_ || status < CL_COMPLETE;
  }
  return true;
}

void Command::start() noexcept {
  if (const Event opened = std::move(gate); opened.get()) next.clSetUserEventStatus(opened.get(), CL_COMPLETE);
}

bool Command::watch(Bell& bell, bool started) noexcept {
  if (!started) return awaited_so_far_ == awaited.size() || awaited[awaited_so_far_].ring_at_end(bell);
  // A runtime may sit on a command until its queue is flushed, and the device would be held for nothing.
  if (!std::exchange(flushed_, true)) {
    const std::lock_guard lock(queue_.flushing);
    if (queue_.native) next.clFlush(queue_.native);
  }
  return event.ring_at_end(bell);
}

}  // namespace keel::shim::opencl
