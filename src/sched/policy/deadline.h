// The command that is due earliest first. Queues with no deadline take turns in the time that is left.
#pragma once

#include "sched/policy/standing.h"

namespace keel::policy {

inline Verdict deadline(const Urgency& urgency, const Account& account, int64_t /*now*/) {
  return {{.tier = urgency.due, .order = account.last_turn}};
}

}  // namespace keel::policy
