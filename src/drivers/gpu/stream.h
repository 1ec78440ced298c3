// What one of Keel's queues is to a GPU driver. One thread at a time uses it, and that thread is on the device.
#pragma once

#include "base/time.h"
#include "drivers/gpu/device.h"
#include "drivers/gpu/plan.h"

namespace keel::gpu {

// A point in a stream.
class Marker {
 public:
  virtual ~Marker() = default;
  // False if the deadline comes first. Throws if work before it failed, once that work has stopped.
  [[nodiscard]] virtual bool wait(Deadline deadline) = 0;
  // Both are timed, and have been reached.
  [[nodiscard]] virtual int64_t ns_since(const Marker& earlier) const = 0;
};

// The work of one launch or copy. Keel holds it as a fence.
struct Batch;

class Stream {
 public:
  explicit Stream(Device& device);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  // A derived class calls drain() first.
  virtual ~Stream();

  [[nodiscard]] Device& device() const noexcept { return device_; }

  // These serve the table's slots of the same names.
  int32_t launch(const Plan& plan, const keel_launch_args& args);
  void upload(const keel_buffer& target, const Layout& layout, const void* source);
  void download(void* target, const keel_buffer& source, const Layout& layout);
  [[nodiscard]] Batch* fence();
  [[nodiscard]] static bool wait(Batch& batch, int64_t timeout_ns);
  static void report_times(Batch& batch, keel_time_fn report, void* sink);
  static void destroy(Batch& batch) noexcept;

  // Holds something until the work of the launch under way has ended.
  void keep(std::shared_ptr<const void> object);
  // Calls `step` once that work has ended well. It may throw, which fails the command.
  void then(std::function<void()> step);
  // For work that waits for other ranks: `check` is called now and then while it is awaited. If that throws, which
  // fails the command, it must have seen to it that the work ends.
  void watch(std::function<void()> check);
  // Between two tensors on the device that do not overlap.
  void copy_within(const keel_buffer& target, const Layout& target_layout, const keel_buffer& source,
                   const Layout& source_layout);

  // Copies of bytes, in the stream's order. The host's memory is not pinned, and lasts until the next fence is reached.
  // A driver with KEEL_DRIVER_UPLOADS_AT_ONCE may read it at once.
  virtual void write(const keel_buffer& target, const void* source, int64_t bytes) = 0;
  virtual void read(void* target, const keel_buffer& source, int64_t bytes) = 0;
  // Marks the end of all that is in the stream, and sees to it that the device starts on it.
  [[nodiscard]] virtual std::unique_ptr<Marker> mark(bool timed) = 0;

  // For host steps, to keep their place in. It is dropped as each command begins.
  std::shared_ptr<void> host_state;

 protected:
  // Waits for all its work, and lets go of what that kept.
  void drain() noexcept;
  // Blocks until its work has stopped. It is for when no marker can be had.
  virtual void await_idle() noexcept = 0;
  // The launch under way is held up on the host, so its time would teach the plan nothing.
  void forget_timing();

  // Puts each piece in with dispatch() or its step's call. A driver may replay a recording instead.
  virtual void issue(const Plan& plan, const Slice& slice, const Frame& frame);
  // `groups` is at most INT32_MAX divided by the lanes.
  virtual void dispatch(const Dispatch& dispatch, const Frame& frame, int64_t first_group, int64_t groups) = 0;

  // Memory for a Fault that kernels can write, which starts as zeros. Slots count from 0, and few are used.
  [[nodiscard]] virtual keel_buffer fault_record(size_t slot) = 0;
  // By the time that the next fence's steps from then() have run, `into` is to hold the slot's record if that has a
  // site, and the slot zeros again. A later launch of the same command may be writing to the slot meanwhile.
  virtual void collect_fault(size_t slot, Fault& into) = 0;

 private:
  Batch& open_batch();
  void choose_fault_slot();
  void issue_node_by_node(const Plan& plan, const Slice& slice, const Frame& frame);
  void finish(Batch& batch) noexcept;

  Device& device_;
  std::vector<std::unique_ptr<Batch>> batches_;  // Oldest first. Only the last may be open.
  std::vector<std::unique_ptr<Batch>> spare_batches_;
  std::optional<size_t> fault_slot_;  // These two are of the command under way.
  bool timing_ = false;
  int64_t last_end_ns_ = 0;
};

}  // namespace keel::gpu
