// What one of Keel's queues is to the driver. One thread at a time uses it, and that thread is on the device.
#pragma once

#include <deque>
#include <optional>

#include "base/time.h"
#include "device.h"

namespace keel::ascend {

// The work of one launch or copy. Keel holds it as a fence.
struct Batch;

// False if the deadline comes first. Throws if some of the lane's work failed.
[[nodiscard]] bool synchronize_lane(aclrtStream lane, Deadline deadline);

class Stream {
 public:
  // With `adopted`, all work goes into that stream of someone else's. Null is CANN's default stream.
  explicit Stream(Device& device, std::optional<aclrtStream> adopted = std::nullopt);
  ~Stream();
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  [[nodiscard]] Device& device() const noexcept { return device_; }
  // Where the launch under way puts its work. The next launch may get another. Never synchronize it: see settle().
  [[nodiscard]] aclrtStream native();
  // Waits for all that has been put in so far, which a timeout of 0 only asks about. Throws if some of it failed.
  [[nodiscard]] bool settle(int64_t timeout_ns);
  // Holds something until the work of the launch under way has ended.
  void keep(std::shared_ptr<const void> object);
  // Likewise, memory from a pool.
  [[nodiscard]] std::byte* borrow(Pool& pool, int64_t bytes);
  // For work that waits for other processes. If `check` throws while it is unfinished, it is stopped and fails so.
  void watch(std::function<void()> check);
  // Calls `step` once that work has ended well. It may throw, which fails the command.
  void then(std::function<void()> step);

  // These four serve any thread. The first ends the launch under way.
  [[nodiscard]] Batch* fence();
  // False if the time runs out. Throws the batch's failure.
  [[nodiscard]] static bool wait(Batch& batch, int64_t timeout_ns);
  static void report_time(Batch& batch, keel_time_fn report, void* sink);
  static void destroy(Batch& batch) noexcept;

  // For the operators' own use. It is dropped once all the stream's work has ended.
  std::shared_ptr<void> operator_state;

 private:
  Batch& open_batch();
  bool reach(Batch& batch, Deadline deadline);
  bool reach_watched(Batch& batch, Deadline deadline);
  void abort_from(Batch& batch) noexcept;
  void finish(Batch& batch) noexcept;

  Device& device_;
  std::optional<aclrtStream> adopted_;
  std::deque<std::unique_ptr<Batch>> batches_;  // Oldest first. Only the last may be open.
  std::optional<Event> handover_;               // From one lane to the next.
  int64_t last_end_ns_ = 0;
};

}  // namespace keel::ascend
