// Every policy. The first is the default. Boards hold places in this list, so it grows only at its end.
#pragma once

#include <array>

#include "sched/policy/deadline.h"
#include "sched/policy/priority.h"
#include "sched/policy/share.h"

namespace keel {

inline constexpr std::array kPolicies = {
    Policy{"priority", policy::priority},
    Policy{"share", policy::share},
    Policy{"deadline", policy::deadline},
};

}  // namespace keel
