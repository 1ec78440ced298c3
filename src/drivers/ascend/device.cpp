#include "device.h"

#include <random>

#include "base/float_mode.h"

namespace keel::ascend {
namespace {

uint64_t random_token() {
  std::random_device source;
  return std::uniform_int_distribution<uint64_t>()(source);
}

}  // namespace

aclrtStream Lanes::take() {
  aclrtStream lane = nullptr;
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    lane = idle_.back();
    idle_.pop_back();
    return lane;
  }
  // CANN ignores the priority. What keeps urgent work ahead is that Keel holds the rest back.
  acl().aclrtCreateStreamWithConfig(&lane, 0, ACL_STREAM_FAST_LAUNCH);
  return lane;
}

void Lanes::give_back(aclrtStream lane, bool faulted) noexcept {
  const auto keep = [&] {
    const std::lock_guard lock(mutex_);
    idle_.push_back(lane);
  };
  if (faulted || guard(keep) != KEEL_OK) acl().aclrtDestroyStream.unchecked(lane);
}

void Lanes::empty() noexcept {
  const std::lock_guard lock(mutex_);
  for (aclrtStream lane : idle_) acl().aclrtDestroyStream.unchecked(lane);
  idle_.clear();
}

// Setting the device takes a reference to its default context, and resetting drops only that one.
Device::Device(int32_t index) : token(random_token()), index_(index) {
  stand_ins_.run([&] {
    acl().aclrtSetDevice(index_);
    try {
      acl().aclrtGetCurrentContext(&context_);
      const char* const name = acl().aclrtGetSocName();
      soc_ = name ? name : "unknown";
      is_early_chip_ = soc_.starts_with("Ascend310P") ||
                       has_word("Ascend310 Ascend910A Ascend910B Ascend910ProA Ascend910ProB Ascend910PremiumA", soc_);
    } catch (...) {
      acl().aclrtResetDevice.unchecked(index_);
      throw;
    }
  });
}

Device::~Device() {
  rest();
  guard([&] { stand_ins_.run([&] { acl().aclrtResetDevice(index_); }); });
}

void Device::run(const std::function<void()>& body) {
  struct Restorer {
    ~Restorer() {
      if (context) acl().aclrtSetCurrentContext.unchecked(context);
    }
    aclrtContext context = nullptr;
  };
  const DefaultFloatMode mode;  // The caller's may trap, and threads that CANN starts would inherit it.
  aclrtContext before = nullptr;
  if (acl().aclrtGetCurrentContext.unchecked(&before) != ACL_SUCCESS) before = nullptr;
  if (before == context_) return body();
  if (!before && !StandIns::is_this_thread_one() && !services->on_own_thread()) {
    return stand_ins_.run([&] { run(body); });
  }
  acl().aclrtSetCurrentContext(context_);
  const Restorer restorer{before};
  body();
}

void Device::run_quietly(const std::function<void()>& body) noexcept {
  if (guard([&] { run(body); }) != KEEL_OK) services->log(KEEL_LOG_WARNING, last_error());
}

void Device::rest() noexcept {
  run_quietly([&] {
    lanes_.empty();
    memory_.empty();
    pinned_memory_.empty();
  });
  stand_ins_.dismiss();
}

bool Device::can_access(int32_t peer) const {
  int32_t can = 0;
  if (has_feature("peer_access")) acl().aclrtDeviceCanAccessPeer(&can, index_, peer);
  return can != 0;
}

// It is never disabled, since that would also take it from the process's other users of CANN.
void Device::enable_access(int32_t peer) {
  const std::lock_guard lock(mutex_);
  if (peers_.contains(peer)) return;
  acl().aclrtDeviceEnablePeerAccess(peer, 0);
  peers_.insert(peer);
}

void Device::add_distant(const void* memory, int64_t bytes) {
  const std::lock_guard lock(mutex_);
  distant_.emplace(reinterpret_cast<uintptr_t>(memory), bytes);
}

void Device::remove_distant(const void* memory) noexcept {
  const std::lock_guard lock(mutex_);
  distant_.erase(reinterpret_cast<uintptr_t>(memory));
}

bool Device::is_distant(const void* address) {
  const auto place = reinterpret_cast<uintptr_t>(address);
  const std::lock_guard lock(mutex_);
  const auto above = distant_.upper_bound(place);
  return above != distant_.begin() && std::cmp_less(place - std::prev(above)->first, std::prev(above)->second);
}

}  // namespace keel::ascend
