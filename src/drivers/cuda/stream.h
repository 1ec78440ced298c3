// A queue's CUDA stream: its own, or one that it has adopted.
#pragma once

#include "drivers/cuda/copier.h"
#include "drivers/cuda/device.h"
#include "drivers/cuda/pacer.h"
#include "drivers/cuda/recordings.h"
#include "drivers/gpu/stream.h"

namespace keel::cuda {

struct DestroyStream {
  void operator()(CUstream stream) const noexcept { cu().cuStreamDestroy_v2.unchecked(stream); }
};
using OwnedStream = std::unique_ptr<std::remove_pointer_t<CUstream>, DestroyStream>;

// It does not wait for the default stream. The priority is CUDA's.
OwnedStream create_stream(int priority);

class Stream final : public gpu::Stream {
 public:
  Stream(Device& device, OwnedStream own);
  Stream(Device& device, CUstream adopted);
  ~Stream() override;

  [[nodiscard]] Device& cuda() const noexcept { return as_cuda(device()); }
  // Where work goes now. While a slice is being captured that is another stream, so ask in each step.
  [[nodiscard]] CUstream native() const noexcept { return current_; }

  void write(const keel_buffer& target, const void* source, int64_t bytes) override;
  void read(void* target, const keel_buffer& source, int64_t bytes) override;
  [[nodiscard]] std::unique_ptr<gpu::Marker> mark(bool timed) override;

 protected:
  void await_idle() noexcept override;
  void issue(const gpu::Plan& plan, const gpu::Slice& slice, const gpu::Frame& frame) override;
  void dispatch(const gpu::Dispatch& dispatch, const gpu::Frame& frame, int64_t first_group, int64_t groups) override;
  [[nodiscard]] keel_buffer fault_record(size_t slot) override;
  void collect_fault(size_t slot, gpu::Fault& into) override;

 private:
  struct FaultRecord {
    std::shared_ptr<void> memory;
    CUdeviceptr address;
  };

  static uint64_t next_serial() noexcept;
  [[nodiscard]] bool owner_is_capturing() const noexcept;
  void refuse_owners_capture() const;
  [[nodiscard]] Graph graph_for(const gpu::Plan& plan, const gpu::Slice& slice, const gpu::Frame& frame);
  [[nodiscard]] Graph capture(const gpu::Plan& plan, const gpu::Slice& slice, const gpu::Frame& frame);

  uint64_t serial_ = next_serial();
  bool adopted_;
  OwnedStream own_;  // If it is adopted, this is made to capture in.
  CUstream current_;
  Copier copier_{*this};
  Pacer pacer_;
  std::vector<FaultRecord> fault_records_;
};

inline Stream& as_cuda(gpu::Stream& stream) noexcept { return static_cast<Stream&>(stream); }

}  // namespace keel::cuda
