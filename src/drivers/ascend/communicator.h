// A group's HCCL communicator, and what its ranks settle among themselves through the host.
#pragma once

#include <keel/driver_group.h>

#include <future>
#include <thread>

#include "device.h"
#include "drivers/common/meeting.h"
#include "vendor/cann/hccl.h"

namespace keel::ascend {

struct Hccl : Library {
  Hccl() : Library("hccl", "libhccl.so", "collectives") {}
  CANN_HCCL_CALLS(KEEL_VENDOR_CALL)
};

Hccl& hccl();

class Communicator {
 public:
  Communicator(Device& device, const keel_driver_group& group);
  ~Communicator();
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;

  // Gives a KEEL_LAUNCH_ value, and is called again until that is KEEL_LAUNCH_DONE.
  [[nodiscard]] int32_t connect(const keel_launch_args& args);
  [[nodiscard]] Meeting& meeting() noexcept { return meeting_; }

  [[nodiscard]] HcclComm native() const noexcept { return native_; }
  // Throws if a collective in a stream may never end.
  void check() const;

 private:
  [[nodiscard]] int32_t compare_devices(const keel_launch_args& args);

  Device& device_;
  const keel_driver_group& group_;
  Meeting meeting_;
  std::vector<uint64_t> tokens_;  // Of the ranks' devices, until they are known to differ.
  HcclRootInfo root_{};
  std::thread connector_;
  std::future<void> connecting_;
  bool connected_ = false;
  HcclComm native_ = nullptr;
};

}  // namespace keel::ascend
