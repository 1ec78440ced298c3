// Device time in proportion to shares, among the queues that have work.
#pragma once

#include "sched/policy/standing.h"

namespace keel::policy {

inline Verdict share(const Urgency& /*urgency*/, const Account& account, int64_t /*now*/) {
  return {{.order = account.virtual_time}};
}

}  // namespace keel::policy
