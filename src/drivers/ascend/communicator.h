// A group's HCCL communicator, and what its ranks settle among themselves through the host.
//
// HCCL checks little and waits for minutes. So no rank calls it until every rank has said that it is about to make the
// same call: a rank that is late, gone or mistaken is then met as it is on the host.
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
  // The group keeps it.
  static Communicator& of(Device& device, const keel_driver_group& group);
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
  Communicator(Device& device, const keel_driver_group& group);

  Device& device_;
  const keel_driver_group& group_;
  Meeting meeting_;
  HcclRootInfo root_{};
  std::thread connector_;
  std::future<void> connecting_;
  bool connected_ = false;
  HcclComm native_ = nullptr;
};

}  // namespace keel::ascend
