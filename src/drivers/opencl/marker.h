// A point in a command queue.
#pragma once

#include "drivers/gpu/stream.h"
#include "runtime.h"

namespace keel::opencl {

// Waking a thread takes as long as a brief command does, so a stream polls before it sleeps. A CPU device may need that
// very core, so each poll in vain doubles the number of waits that go without one.
class Polling {
 public:
  [[nodiscard]] bool sees_end(cl_event event, Deadline deadline);

 private:
  int32_t rest_ = 0;
  int32_t rested_ = 0;
};

class Marker final : public gpu::Marker {
 public:
  using Events = std::vector<Owned<cl_event>>;

  // `events` are of the commands since the marker before, and there is at least one. OpenCL tells of a command's
  // failure only through that command's own event.
  Marker(Events events, bool timed, Polling& polling) : events_(std::move(events)), timed_(timed), polling_(polling) {}

  [[nodiscard]] bool wait(Deadline deadline) override;
  [[nodiscard]] int64_t ns_since(const gpu::Marker& earlier) const override;

 private:
  using Bell = std::atomic<uint32_t>;

  [[nodiscard]] bool await_last(Deadline deadline);
  void hang_bell();
  [[nodiscard]] int64_t end_ns() const;

  Events events_;
  bool timed_;
  Polling& polling_;
  std::shared_ptr<Bell> bell_;
};

}  // namespace keel::opencl
