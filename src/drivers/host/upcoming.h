// Weights that a thread asks memory for while it waits for the phase that will read them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "drivers/host/simd/sink.h"

namespace keel::host {

// It is only ever prefetched, so it may outlive the weights.
class UpcomingWeights {
 public:
  UpcomingWeights() = default;
  // Lanes share a product's panels in order, so this is about where one will start.
  UpcomingWeights(std::span<const std::byte> weights, int32_t lane, int32_t lanes) noexcept
      : next_(weights.data() + weights.size() / lanes * lane),
        lines_(std::min(weights.size() / lanes, kMostBytes) / kStreams / kLineBytes),
        stream_bytes_(lines_ * kLineBytes) {}

  // Asks for a little more, and takes some tens of nanoseconds. False if there was none.
  bool fetch() noexcept {
    if (lines_ == 0) return false;
    for (size_t stream = 0; stream < kStreams; ++stream) __builtin_prefetch(next_ + stream * stream_bytes_);
    next_ += kLineBytes;
    --lines_;
    return true;
  }

 private:
  static constexpr size_t kStreams = 8;            // Memory serves several faster than one, and products read several.
  static constexpr size_t kMostBytes = 256 << 10;  // They must stay in the second-level cache.

  const std::byte* next_ = nullptr;
  size_t lines_ = 0;  // Left in each stream.
  size_t stream_bytes_ = 0;
};

}  // namespace keel::host
