// A group's NCCL communicator, if its ranks can have one.
#pragma once

#include <functional>
#include <future>

#include "drivers/common/meeting.h"
#include "drivers/cuda/device.h"
#include "vendor/cuda/nccl.h"

namespace keel::cuda {

struct Nccl : Library {
  Nccl();
  [[nodiscard]] Error translate(int status) const override;
  // With NCCL_COMM_BLOCKING=0 a call may return first, and only ncclCommGetAsyncError tells when it has been done.
  [[nodiscard]] bool is_under_way(int status) const noexcept override { return status == ncclInProgress; }
  CUDA_NCCL_CALLS(KEEL_VENDOR_CALL)
};

// The first call loads it, if it is there. It is large, so that waits until a group needs it.
Nccl& nccl();

class Communicator {
 public:
  Communicator(Device& device, const keel_driver_group& group);
  ~Communicator();
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;

  // Gives a KEEL_LAUNCH_ value, and is called again until that is KEEL_LAUNCH_DONE.
  [[nodiscard]] int32_t connect(const keel_launch_args& args);
  [[nodiscard]] Meeting& meeting() noexcept { return meeting_; }
  // Null if the ranks have settled on the host instead.
  [[nodiscard]] ncclComm_t native() const noexcept { return native_.get(); }
  // Returns once what `calls` asked of NCCL is in the stream. A failure is the communicator's last.
  void issue(const std::function<void(ncclComm_t)>& calls);
  // Throws if a collective in a stream may never end, having told NCCL to end it.
  void check();

 private:
  enum class Stage : uint8_t { comparing_gpus, sharing_offer, connecting, settled };
  struct Abort {
    void operator()(ncclComm_t native) const noexcept { nccl().ncclCommAbort.unchecked(native); }
  };
  using Native = std::unique_ptr<ncclComm, Abort>;
  // The ranks take the greatest of each byte.
  struct Offer {
    ncclUniqueId id;  // Zeros, except from rank 0.
    uint8_t declines;
  };

  [[nodiscard]] std::string obstacle() const;
  void make_offer();
  void start_connecting();
  [[nodiscard]] int32_t finish_connecting();
  void abort_if_throws(const std::function<void()>& body);

  Device& device_;
  const keel_driver_group& group_;
  Meeting meeting_;
  std::string choice_;
  Stage stage_ = Stage::comparing_gpus;
  std::vector<CUuuid> gpus_;
  Offer offer_{};
  std::future<Native> connecting_;
  Native native_;
  std::optional<Error> failure_;
};

}  // namespace keel::cuda
