// Waiting for events of any kinds: polling those that allow it for a moment, and then sleeping.
#pragma once

#include <span>

#include "sched/event.h"

namespace keel {

// Until one of `events` has ended; false if the deadline comes first. Null entries are skipped.
[[nodiscard]] bool await_any(std::span<Event* const> events, Deadline deadline);

}  // namespace keel
