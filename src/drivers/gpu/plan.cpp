#include "drivers/gpu/plan.h"

#include <algorithm>
#include <cmath>

#include "drivers/gpu/device.h"

namespace keel::gpu {
namespace {

constexpr int64_t kMostGroups = INT32_MAX / 1024;

}  // namespace

Slice Plan::slice(Position begin, double budget_ns) const {
  Slice slice{.begin = begin, .end = begin};
  for (Position& at = slice.end; at.step < steps_.size(); at = {at.step + 1, 0}) {
    const Step& step = steps_[at.step];
    if (step.host) {
      if (at == begin) ++at.step;
      break;
    }
    const double group_ns =
        step.modelled_ns * step.pace.load(std::memory_order_relaxed) / static_cast<double>(step.groups);
    const int64_t left = step.groups - at.group;
    const double room = (budget_ns - slice.expected_ns) / group_ns;
    int64_t groups = left;
    if (static_cast<double>(left) > room) {
      // A step is cut only if it is too long for a slice of its own, and then in whole waves.
      if (at != begin) break;
      groups = std::max(static_cast<int64_t>(room) / wave_groups_, int64_t{1}) * wave_groups_;
      if (left - groups < wave_groups_) groups = left;
    }
    groups = std::min(groups, kMostGroups);
    slice.expected_ns += group_ns * static_cast<double>(groups);
    slice.may_fault = slice.may_fault || step.may_fault;
    if (groups < left) {
      at.group += groups;
      break;
    }
  }
  return slice;
}

// A step's groups may differ, and some have nothing to do. So the pace stays near its mean, or the slice after a few
// brief groups would be far too long.
void Plan::learn(const Slice& slice, int64_t measured_ns) const noexcept {
  constexpr float kTolerated = 1.6F;
  constexpr float kLargestChange = 4;  // One time may be a stall, or may include the device's own compiling.
  const auto ratio = static_cast<float>(static_cast<double>(measured_ns) / slice.expected_ns);
  const bool is_steady = ratio < kTolerated && ratio > 1 / kTolerated;
  const float change = std::clamp(ratio, 1 / kLargestChange, kLargestChange);
  if (!is_steady) steady_runs_.store(0, std::memory_order_relaxed);
  for_each_piece(slice, [&](const Step& step, int64_t /*first*/, int64_t groups) {
    const float seen = std::clamp(step.pace.load(std::memory_order_relaxed) * change, 1e-3F, 1e3F);
    const float share = static_cast<float>(groups) / static_cast<float>(step.groups);
    const float mean = std::lerp(step.mean_pace.load(std::memory_order_relaxed), seen, share);
    step.mean_pace.store(mean, std::memory_order_relaxed);
    if (is_steady) return;
    const float pace = std::max(seen, mean / kTolerated);
    step.pace.store(pace, std::memory_order_relaxed);
    if (step.dispatch.function && slice.end.step <= slice.begin.step + 1) step.dispatch.function->pace = pace;
  });
}

bool Plan::wants_timing() const noexcept {
  constexpr uint32_t kEvery = 64;
  return steady_runs_.fetch_add(1, std::memory_order_relaxed) % kEvery == 0;
}

void Plan::fail_with(const Fault& fault) const {
  if (std::cmp_greater(fault.site, sites_.size()) || fault.site < 1)
    fail(KEEL_DEVICE_ERROR, "a kernel's report is garbled");
  const Site& site = sites_[fault.site - 1];
  fail(site.status, "{}: {}", site.name, site.describe(fault.first, fault.second));
}

}  // namespace keel::gpu
