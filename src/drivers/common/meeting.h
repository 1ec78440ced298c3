// What the ranks of a group settle among themselves through the host, for a driver whose tensors are elsewhere.
//
// NCCL and HCCL compare little, and wait for minutes or for ever. So no rank calls one until every rank has said that
// it is about to make the same call: a rank that is late, gone or mistaken is then met as it is on the host.
#pragma once

#include <keel/driver_group.h>

#include <future>
#include <memory>
#include <optional>
#include <string>

#include "base/collective.h"
#include "drivers/common/plugin.h"

namespace keel {

// Ranks must have the same `description`, and if they have a `balance`, those must add up to 0.
struct Agreement {
  static Agreement on(const Collective& call, const keel_driver_group& group);

  std::string description;
  std::optional<uint64_t> balance;
};

// Its methods give a KEEL_LAUNCH_ value, and are called again with the same arguments until that is KEEL_LAUNCH_DONE.
class Meeting {
 public:
  explicit Meeting(const keel_driver_group& group) : group_(group), exchange_(nullptr, group.plan_destroy) {}

  [[nodiscard]] bool is_under_way() const noexcept { return exchange_ != nullptr; }
  [[nodiscard]] int32_t exchange(const keel_launch_args& args, keel_collective collective, const void* source,
                                 void* target);
  [[nodiscard]] int32_t agree(const keel_launch_args& args, const Agreement& agreement);
  // For a vendor's connecting, which takes seconds on a thread of its own. It throws if the group has failed.
  template <class T>
  [[nodiscard]] int32_t await(const std::future<T>& connecting) const {
    if (connecting.wait_for(std::chrono::milliseconds(1)) == std::future_status::ready) return KEEL_LAUNCH_DONE;
    check_keel(group_.check(&group_));
    return KEEL_LAUNCH_YIELDED;
  }

 private:
  const keel_driver_group& group_;
  std::unique_ptr<void, void (*)(void*)> exchange_;
  uint64_t balance_ = 0;
};

// The group's one Communicator, which the first call makes.
template <class Communicator, class Device>
Communicator& kept_by(const keel_driver_group& group, Device& device) {
  if (!group.attached(&group)) {
    group.attach(&group, new Communicator(device, group), [](void* self) { delete static_cast<Communicator*>(self); });
  }
  return *static_cast<Communicator*>(group.attached(&group));
}

}  // namespace keel
