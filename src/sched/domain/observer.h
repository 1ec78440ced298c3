// Watching and steering a domain, from inside it or outside.
#pragma once

#include "base/facts.h"
#include "base/time.h"

namespace keel {

// An empty name is KEEL_DOMAIN, or else "default".
Ref<Facts> describe_domain(std::string_view name);
// False if the deadline comes before the process has answered.
bool steer_domain(std::string_view name, int64_t pid, int64_t queue, std::span<const keel_attr> options,
                  Deadline deadline);

}  // namespace keel
