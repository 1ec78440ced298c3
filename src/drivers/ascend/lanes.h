// CANN reports a kernel's fault only to one who waits for the whole stream, and not to one who waits for an event. So
// each launch that is in flight has a stream to itself, a lane, and events keep a queue's lanes in order.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "runtime.h"

namespace keel::ascend {

class Event {
 public:
  explicit Event(uint32_t flags) { acl().aclrtCreateEventExWithFlag(&native_, flags); }
  ~Event() { acl().aclrtDestroyEvent.unchecked(native_); }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  [[nodiscard]] aclrtEvent native() const noexcept { return native_; }

 private:
  aclrtEvent native_ = nullptr;
};

// Those of one device. Use it from a thread that is on that device.
class Lanes {
 public:
  aclrtStream take();
  // It is idle. One that has had a fault is not used again.
  void give_back(aclrtStream lane, bool faulted) noexcept;
  // Destroys those that have been given back.
  void empty() noexcept;

 private:
  std::mutex mutex_;
  std::vector<aclrtStream> idle_;
};

}  // namespace keel::ascend
