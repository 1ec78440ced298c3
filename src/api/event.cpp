#include "api/facade.h"
#include "base/facts.h"
#include "base/small_array.h"
#include "sched/waiting.h"
#include "sched/watch.h"

using namespace keel;

keel_status keel_event_wait(keel_event* event, int64_t timeout_ns) noexcept {
  return guard_wait("the event had not ended when the wait did",
                    [&] { return from_handle<Event>(event, "event").wait(deadline_of(timeout_ns)); });
}

keel_status keel_event_wait_some(keel_event* const* events, size_t event_count, int64_t timeout_ns, size_t* out_indices,
                                 size_t* out_count) noexcept {
  return guard_wait("none of the events had ended when the wait did", [&] {
    const std::span<keel_event* const> handles = items(events, event_count, "events", "event_count", KEEL_MAX_EVENTS);
    const std::span<size_t> indices = items(out_indices, event_count, "out_indices", "event_count", KEEL_MAX_EVENTS);
    size_t& count = required(out_count, "out_count");
    const Deadline deadline = deadline_of(timeout_ns);
    const SmallArray<Event*, 16> awaited(event_count);
    bool any = false;
    for (size_t i = 0; i < event_count; ++i) {
      if (!handles[i]) continue;
      awaited[i] = &from_handle<Event>(handles[i], "events");
      any = true;
    }
    if (any && !await_any(awaited.items(), deadline)) return false;
    count = 0;
    for (size_t i = 0; i < event_count; ++i) {
      if (awaited[i] && awaited[i]->completion().ended()) indices[count++] = i;
    }
    return true;
  });
}

keel_status keel_event_cancel(keel_event* event) noexcept {
  return guard([&] { from_handle<Event>(event, "event").cancel(); });
}

keel_status keel_event_facts(keel_event* event, keel_facts** out_facts) noexcept {
  return guard([&] {
    keel_facts*& result = cleared(out_facts, "out_facts");
    const auto& source = from_handle<Event>(event, "event");
    const bool ended = source.completion().ended();
    Ref<Facts> facts = make<Facts>();
    facts->add_int("ended", ended ? 1 : 0);
    if (ended) source.add_times(*facts);
    result = to_handle<keel_facts>(std::move(facts));
  });
}

keel_status keel_event_retain(keel_event* event) noexcept { return retain_handle(event, Kind::event, "event"); }

keel_status keel_event_release(keel_event* event) noexcept { return release_handle(event, Kind::event, "event"); }

keel_status keel_watch_create(keel_watch** out_watch) noexcept {
  return guard([&] {
    keel_watch*& result = cleared(out_watch, "out_watch");
    result = to_handle<keel_watch>(make<Watch>());
  });
}

keel_status keel_watch_descriptor(keel_watch* watch, int32_t* out_descriptor) noexcept {
  return guard([&] { required(out_descriptor, "out_descriptor") = from_handle<Watch>(watch, "watch").descriptor(); });
}

keel_status keel_watch_add(keel_watch* watch, keel_event* event, uint64_t key) noexcept {
  return guard([&] { from_handle<Watch>(watch, "watch").add(from_handle<Event>(event, "event"), key); });
}

keel_status keel_watch_take(keel_watch* watch, uint64_t* out_keys, size_t capacity, size_t* out_count) noexcept {
  return guard([&] {
    auto& source = from_handle<Watch>(watch, "watch");
    const std::span<uint64_t> keys = items(out_keys, capacity, "out_keys", "capacity", KEEL_MAX_EVENTS);
    size_t& count = required(out_count, "out_count");
    count = source.take(keys);
  });
}

keel_status keel_watch_retain(keel_watch* watch) noexcept { return retain_handle(watch, Watch::kKind, "watch"); }

keel_status keel_watch_release(keel_watch* watch) noexcept { return release_handle(watch, Watch::kKind, "watch"); }
