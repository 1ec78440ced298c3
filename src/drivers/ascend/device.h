// One NPU, and the way onto it from any thread.
#pragma once

#include <atomic>
#include <functional>
#include <set>
#include <string>

#include "lanes.h"
#include "memory.h"
#include "stand_ins.h"

namespace keel::ascend {

// It uses the device's default context, as torch_npu does, so that each can use the other's memory and streams.
class Device {
 public:
  explicit Device(int32_t index);
  ~Device();
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  // CANN's "user" id, which counts the visible devices.
  [[nodiscard]] int32_t index() const noexcept { return index_; }
  // Such as "Ascend910B3".
  [[nodiscard]] const std::string& soc() const noexcept { return soc_; }
  // The 310, the 310P and the first 910s, one of which is called plain "Ascend910B". Their floats saturate, and their
  // kernels write whole blocks of 32 bytes.
  [[nodiscard]] bool is_early_chip() const noexcept { return is_early_chip_; }
  [[nodiscard]] Pool& memory() noexcept { return memory_; }
  [[nodiscard]] Pool& pinned_memory() noexcept { return pinned_memory_; }
  [[nodiscard]] Lanes& lanes() noexcept { return lanes_; }

  // Runs `body` on a thread that is on the device, and leaves this one's context as it was. Calls may nest.
  void run(const std::function<void()>& body);
  // Likewise, and only logs a failure.
  void run_quietly(const std::function<void()>& body) noexcept;
  // For when no other thread is to be had. The context stays with this one.
  void take_this_thread() noexcept { acl().aclrtSetCurrentContext.unchecked(context_); }
  // Joins idle threads and frees cached memory.
  void rest() noexcept;

  [[nodiscard]] bool can_access(int32_t peer) const;
  // From a thread that is on the device.
  void enable_access(int32_t peer);

  // Memory that another device has exported cannot be copied straight to or from the host.
  void add_distant(const void* memory, int64_t bytes);
  void remove_distant(const void* memory) noexcept;
  [[nodiscard]] bool is_distant(const void* address);

  // Whether launches are being timed by the device.
  std::atomic<bool> timed{false};
  // HCCL connects one communicator at a time on a device.
  std::mutex connecting;
  // Tells it from every other, in any process.
  const uint64_t token;

 private:
  int32_t index_;
  std::string soc_;
  bool is_early_chip_ = false;
  aclrtContext context_ = nullptr;
  StandIns stand_ins_;
  Pool memory_{Pool::Kind::device};
  Pool pinned_memory_{Pool::Kind::pinned};
  Lanes lanes_;

  std::mutex mutex_;
  std::set<int32_t> peers_;
  std::map<uintptr_t, int64_t> distant_;
};

}  // namespace keel::ascend
