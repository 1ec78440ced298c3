// A point in a command queue.
#pragma once

#include "drivers/gpu/stream.h"
#include "runtime.h"

namespace keel::opencl {

class Marker final : public gpu::Marker {
 public:
  using Events = std::vector<Owned<cl_event>>;

  // `events` are of the commands since the marker before, and there is at least one. OpenCL tells of a command's
  // failure only through that command's own event. A stream's markers share `waits_are_brief`.
  Marker(Events events, bool timed, bool& waits_are_brief)
      : events_(std::move(events)), timed_(timed), waits_are_brief_(waits_are_brief) {}

  [[nodiscard]] bool wait(Deadline deadline) override;
  [[nodiscard]] int64_t ns_since(const gpu::Marker& earlier) const override;

 private:
  using Bell = std::atomic<uint32_t>;

  [[nodiscard]] bool await_last(Deadline deadline);
  [[nodiscard]] bool sleep_until_last(Deadline deadline);
  void hang_bell();
  [[nodiscard]] int64_t end_ns() const;

  Events events_;
  bool timed_;
  bool& waits_are_brief_;
  std::shared_ptr<Bell> bell_;
};

}  // namespace keel::opencl
