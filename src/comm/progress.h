// The thread that moves links on while no caller does. It runs while the process has an endpoint, and sleeps until a
// descriptor or a timer says that one needs it.
#pragma once

#include <memory>

#include "base/object.h"
#include "base/time.h"

namespace keel::comm {

class ProgressThread;

class Served : public Counted {
 public:
  // Called on the thread. Gives the time at which to call it again, whatever else happens.
  virtual Deadline serve() noexcept = 0;
};

// An endpoint's place with the thread, which holds a reference to it until `detach`. The endpoint's lock guards this.
class Attachment {
 public:
  void attach(Served& served);
  // True if it was the last, so that `join_progress_threads` is due.
  [[nodiscard]] bool detach() noexcept;
  explicit operator bool() const noexcept { return thread_ != nullptr; }

  // Has it served at this time, or at the earlier one that is already set.
  void serve_at(int64_t ns) const noexcept;
  // Has it served at this time, and no earlier. For a caller who is doing its work meanwhile.
  void serve_instead_at(int64_t ns) const noexcept;
  // Has it served once, when `descriptor` is readable.
  void serve_when_readable(int descriptor);
  // Before that descriptor is closed.
  void forget_descriptor() noexcept;

 private:
  std::shared_ptr<ProgressThread> thread_;
  uint64_t id_ = 0;
  int descriptor_ = -1;
};

// Joins the threads that have no endpoint left. Not under an endpoint's lock.
void join_progress_threads() noexcept;
// False if an endpoint is still open, as one may be when the process exits.
bool unload_progress() noexcept;

}  // namespace keel::comm
