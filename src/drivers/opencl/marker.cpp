#include "marker.h"

#include "base/futex.h"
#include "base/process.h"

namespace keel::opencl {

bool Polling::sees_end(cl_event event, Deadline deadline) {
  constexpr int64_t kPollNs = 30'000;
  constexpr int32_t kLongestRest = 255;
  constexpr int kPauses = 8;  // Asking takes a lock that the runtime's threads need.
  if (rested_ < rest_) {
    ++rested_;
    return false;
  }
  const Deadline over = Deadline::after(kPollNs);
  while (status_of(event) > CL_COMPLETE) {
    if (deadline.passed()) return false;
    if (over.passed()) {
      rest_ = std::min(2 * rest_ + 1, kLongestRest);
      rested_ = 0;
      return false;
    }
    for (int i = 0; i < kPauses; ++i) relax();
  }
  rest_ = rested_ = rest_ / 2;
  return true;
}

void Marker::hang_bell() {
  const OpenclEventCallback ring = [](cl_event /*event*/, cl_int /*status*/, void* given) {
    const std::unique_ptr<std::shared_ptr<Bell>> bell(static_cast<std::shared_ptr<Bell>*>(given));
    (*bell)->store(1);
    futex_wake(**bell, Sharing::threads);
  };
  bell_ = std::make_shared<Bell>(0);
  auto* const share = new std::shared_ptr<Bell>(bell_);
  if (cl().clSetEventCallback.unchecked(events_.back().get(), CL_COMPLETE, ring, share) != CL_SUCCESS) delete share;
}

// OpenCL's own wait has no timeout. A runtime may call back late, or not at all for a failure, so it is asked too.
bool Marker::await_last(Deadline deadline) {
  constexpr int64_t kAskEveryNs = 2'000'000;
  cl_event last = events_.back().get();
  if (!deadline.finite()) {
    const cl_int status = cl().clWaitForEvents.unchecked(1, &last);
    if (status == CL_SUCCESS || status == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST) return true;
    // The host's lack of memory says nothing of the command, which goes on.
    if (status != CL_OUT_OF_HOST_MEMORY) cl().clWaitForEvents.check(status);
  }
  while (status_of(last) > CL_COMPLETE) {
    if (deadline.passed()) return false;
    if (!bell_) hang_bell();
    futex_wait(*bell_, 0, Deadline::at(std::min(deadline.ns(), now_ns() + kAskEveryNs)), Sharing::threads);
  }
  return true;
}

bool Marker::wait(Deadline deadline) {
  cl_event last = events_.back().get();
  try {
    const cl_int status = status_of(last);
    if (status == CL_COMPLETE && events_.size() == 1) return true;
    if (status > CL_COMPLETE) {
      if (deadline.passed()) return false;
      if (!polling_.sees_end(last, deadline) && !await_last(deadline)) return false;
    }
  } catch (...) {
    cl().clWaitForEvents.unchecked(1, &last);  // It may still be using its memory.
    throw;
  }
  for (const Owned<cl_event>& event : events_) {
    const cl_int status = status_of(event.get());
    if (status >= CL_COMPLETE) continue;
    const Error error = cl().translate(status);
    fail(error.status(), "an OpenCL command ended with the status {} {}", status, error.what());
  }
  return true;
}

int64_t Marker::end_ns() const {
  if (!timed_) fail(KEEL_UNSUPPORTED, "the queue was made without CL_QUEUE_PROFILING_ENABLE");
  return static_cast<int64_t>(
      info<cl_ulong>(cl().clGetEventProfilingInfo, events_.back().get(), CL_PROFILING_COMMAND_END));
}

int64_t Marker::ns_since(const gpu::Marker& earlier) const {
  return std::max<int64_t>(end_ns() - static_cast<const Marker&>(earlier).end_ns(), 0);
}

}  // namespace keel::opencl
