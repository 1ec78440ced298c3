// The highest priority first, and equals by turns. A queue that has had less than its floor goes before them all.
#pragma once

#include "sched/policy/standing.h"

namespace keel::policy {

inline Verdict priority(const Urgency& urgency, const Account& account, int64_t now) {
  const Rank usual{.tier = -int64_t{urgency.priority}, .order = account.last_turn};
  if (urgency.floor == 0) return {usual};
  if (now < account.floor_at) return {usual, account.floor_at};
  return {{.tier = INT32_MIN, .order = usual.order}};
}

}  // namespace keel::policy
