// What one process tells the others that use its processor. It lies on the board, so changing it changes the layout.
#pragma once

#include "sched/policy/standing.h"

namespace keel {

// How long a claim outlives a process that dies or is stopped.
inline constexpr int64_t kLeaseNs = 60'000'000;

struct Claim {
  int64_t lease_until = 0;  // Past this, it wants nothing.
  Rank rank;                // The tier of its most urgent queue, and the order of the whole process.
  int64_t width = 0;        // What it wants in that tier.
  int64_t virtual_time = 0;
  int64_t running_width = 0;
  int64_t last_tier = 0;  // Of its least urgent launch.
  int64_t bounded = 1;    // Its launches stop at the end of its turn.
  int64_t looks_at = 0;   // If it waits for another process: when it will look again without being rung.

  // The most urgent work that it may come up with, even while it wants nothing.
  int64_t top_priority = 0;
  int64_t least_deadline_ns = kNever;

  [[nodiscard]] bool holds(int64_t now) const { return now < lease_until; }
  bool operator==(const Claim&) const = default;
};

}  // namespace keel
