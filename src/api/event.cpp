#include "api/facade.h"
#include "sched/context.h"

using namespace keel;

keel_status keel_event_wait(keel_event* event, int64_t timeout_ns) noexcept {
  return guard_wait("the command had not ended when the wait did",
                    [&] { return from_handle<Event>(event, "event").wait(deadline_of(timeout_ns)); });
}

keel_status keel_event_cancel(keel_event* event) noexcept {
  return guard([&] { from_handle<Event>(event, "event").cancel(); });
}

keel_status keel_event_retain(keel_event* event) noexcept { return retain_handle(event, Kind::event, "event"); }

keel_status keel_event_release(keel_event* event) noexcept { return release_handle(event, Kind::event, "event"); }
