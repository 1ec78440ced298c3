// How a thread passes the time while it waits for a stream.
//
// CUDA's own waits have no timeout, and either spin for ever or wake late, so Keel polls. It spins where a late answer
// would be felt, and naps where it would not: in a long wait, or in a long job while the device has more to get on
// with.
#pragma once

#include "base/time.h"

namespace keel::cuda {

class Pacer {
 public:
  // Work that should take so long has gone into the stream.
  void add_work(double expected_ns) noexcept { work_ns_ += static_cast<int64_t>(expected_ns); }
  // All that has, which names the stream's end.
  [[nodiscard]] int64_t work_ns() const noexcept { return work_ns_; }

  // Between two polls for the point `awaited`, in a wait that began at `since_ns`.
  void pause(int64_t awaited, int64_t since_ns, Deadline deadline) noexcept;
  void reach(int64_t awaited) noexcept;

 private:
  static constexpr int64_t kUsualNapNs = 100'000;

  int64_t work_ns_ = 0;
  int64_t busy_since_ns_ = 0;     // 0 until somebody has had to wait since the stream was last idle.
  int64_t nap_ns_ = kUsualNapNs;  // What the shortest nap has lately taken.
};

}  // namespace keel::cuda
