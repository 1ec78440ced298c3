// Finds the best few of many floats, in order, in time that is linear in their number whatever they are.
#pragma once

#include <span>

#include "drivers/host/simd/indexing.h"

namespace keel::host {

// What it gives lies in its room, and lasts until the next call.
class Ranker {
 public:
  // The entries of room that it takes to rank `capacity` elements.
  static constexpr int64_t room_for(int64_t capacity) { return 2 * (capacity + kRankSlack); }

  Ranker(const Indexing& indexing, RankOrder order, RankEntry* room, int64_t capacity)
      : indexing_(indexing), order_(order), entries_(room), spare_(room + room_for(capacity) / 2) {}

  // The first `k` in order, or all if there are fewer. x[0] has the index `first_index`.
  std::span<const RankEntry> best(const float* x, int64_t count, int64_t k, int64_t first_index = 0);
  // Likewise, of entries whose ties are already in order.
  std::span<const RankEntry> best(std::span<const RankEntry> entries, int64_t k);

 private:
  // A value that at least `k` elements reach.
  float bound(const float* x, int64_t count, int64_t k);
  std::span<const RankEntry> sorted(int64_t count, int64_t k);

  const Indexing& indexing_;
  RankOrder order_;
  RankEntry* entries_;
  RankEntry* spare_;
};

}  // namespace keel::host
