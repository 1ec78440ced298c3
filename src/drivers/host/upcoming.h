// Weights that a thread asks memory for while it waits for the phase that will read them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

namespace keel::host {

// It is only ever prefetched, so it may outlive the weights.
class UpcomingWeights {
 public:
  UpcomingWeights() = default;
  // Lanes share a product's panels in order, so this is about where one will start.
  UpcomingWeights(std::span<const std::byte> weights, int32_t lane, int32_t lanes) noexcept
      : next_(weights.data() + weights.size() / lanes * lane),
        steps_(std::min(weights.size() / lanes, kMostBytes) / kStepBytes) {}

  // Asks for a little more, and takes some tens of nanoseconds. False if there was none.
  bool fetch() noexcept {
    if (steps_ == 0) return false;
    for (size_t at = 0; at < kStepBytes; at += 64) __builtin_prefetch(next_ + at, 0, 2);
    next_ += kStepBytes;
    --steps_;
    return true;
  }

 private:
  static constexpr size_t kStepBytes = 512;
  static constexpr size_t kMostBytes = 256 << 10;  // They must stay in the second-level cache.

  const std::byte* next_ = nullptr;
  size_t steps_ = 0;
};

}  // namespace keel::host
