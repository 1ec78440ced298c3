// What the ranks of a group settle among themselves through the host, for a driver whose tensors are elsewhere.
#pragma once

#include <keel/driver_group.h>

#include <memory>
#include <optional>
#include <string>

#include "base/collective.h"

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

 private:
  const keel_driver_group& group_;
  std::unique_ptr<void, void (*)(void*)> exchange_;
  uint64_t balance_ = 0;
};

}  // namespace keel
