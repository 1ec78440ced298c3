// One of Keel's queues, as an in-order command queue.
#pragma once

#include "device.h"
#include "marker.h"

namespace keel::opencl {

class Stream final : public gpu::Stream {
 public:
  // With `shared`, others put work into the queue too.
  Stream(Device& device, Owned<cl_command_queue> queue, bool shared = false);
  ~Stream() override;

  // Refuses a queue that is not in order, or not of this device and its context.
  [[nodiscard]] static std::unique_ptr<gpu::Stream> adopt(Device& device, cl_command_queue queue);

  void write(const keel_buffer& target, const void* source, int64_t bytes) override;
  void read(void* target, const keel_buffer& source, int64_t bytes) override;
  [[nodiscard]] std::unique_ptr<gpu::Marker> mark(bool timed) override;

 private:
  struct FaultSlot {
    std::shared_ptr<void> memory;
    bool needs_clearing = true;
  };

  void await_idle() noexcept override;
  void dispatch(const gpu::Dispatch& dispatch, const gpu::Frame& frame, int64_t first_group, int64_t groups) override;
  [[nodiscard]] keel_buffer fault_record(size_t slot) override;
  void collect_fault(size_t slot, gpu::Fault& into) override;

  template <class Enqueue, class... Arguments>
  void enqueue(const Enqueue& call, Arguments... arguments);

  Owned<cl_command_queue> queue_;
  bool shared_;
  bool has_times_;
  Polling polling_;
  Marker::Events unmarked_;
  std::vector<FaultSlot> fault_slots_;
};

}  // namespace keel::opencl
