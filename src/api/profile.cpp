#include "api/facade.h"
#include "device/profilers.h"
#include "device/trace.h"
#include "profile/recorder.h"
#include "profile/statistics.h"
#include "sched/context.h"
#include "sched/tracing.h"

using namespace keel;

namespace {

[[gnu::noinline]] keel_status deliver_mark(int32_t kind, const char* text) noexcept {
  if (!text) return guard([&] { required(text, "text"); });
  if (tracing(kMarks)) record({.kind = static_cast<RecordKind>(kind), .start_ns = now_ns(), .name = text});
  if (tracing(kVendorMarks)) mark_for_vendors(kind, text);
  return KEEL_OK;
}

keel_status mark_thread(int32_t kind, const char* text) noexcept {
  return text && !tracing(kMarks | kVendorMarks) ? KEEL_OK : deliver_mark(kind, text);
}

keel_status mark_queue(keel_queue* queue, int32_t kind, const char* given) noexcept {
  return guard([&] {
    const auto& handle = from_handle<QueueHandle>(queue, "queue");
    const std::string_view checked = text(given, "text");
    if (!tracing(kMarks) && !handle.queue().processor->profiler().mark) return;
    try {
      handle.submit(make_queue_mark(kind, checked), false);
    } catch (const Error&) {  // A program must not fail because it is being watched.
      count_dropped(kMarks);
    }
  });
}

}  // namespace

keel_status keel_statistics(keel_facts** out_facts) noexcept {
  return guard([&] {
    keel_facts*& result = cleared(out_facts, "out_facts");
    Ref<Facts> facts = make<Facts>();
    describe_statistics(*facts);
    Facts& queues = facts->add_group("queues");
    for_each_engine([&](Engine& engine) { engine.describe_queue_times(queues); });
    result = to_handle<keel_facts>(std::move(facts));
  });
}

keel_status keel_statistics_reset() noexcept {
  return guard([&] {
    reset_statistics();
    for_each_engine([](Engine& engine) { engine.reset_queue_times(); });
  });
}

keel_status keel_trace_create(const keel_attr* options, size_t option_count, keel_trace** out_trace) noexcept {
  return guard([&] {
    keel_trace*& result = cleared(out_trace, "out_trace");
    result = to_handle<keel_trace>(make<Trace>(options_of(options, option_count)));
  });
}

keel_status keel_trace_load(const char* folder, keel_trace** out_trace) noexcept {
  return guard([&] {
    keel_trace*& result = cleared(out_trace, "out_trace");
    result = to_handle<keel_trace>(make<Trace>(&required(folder, "folder")));
  });
}

keel_status keel_trace_warm_up(keel_trace* trace) noexcept {
  return guard([&] { from_handle<Trace>(trace, "trace").warm_up(); });
}

keel_status keel_trace_start(keel_trace* trace) noexcept {
  return guard([&] { from_handle<Trace>(trace, "trace").start(); });
}

keel_status keel_trace_stop(keel_trace* trace) noexcept {
  return guard([&] { from_handle<Trace>(trace, "trace").stop(); });
}

keel_status keel_trace_facts(keel_trace* trace, keel_facts** out_facts) noexcept {
  return guard([&] {
    keel_facts*& result = cleared(out_facts, "out_facts");
    result = to_handle<keel_facts>(from_handle<Trace>(trace, "trace").facts());
  });
}

keel_status keel_trace_write(keel_trace* trace, const char* path) noexcept {
  return guard([&] { from_handle<Trace>(trace, "trace").write(&required(path, "path")); });
}

keel_status keel_trace_retain(keel_trace* trace) noexcept { return retain_handle(trace, Kind::trace, "trace"); }

keel_status keel_trace_release(keel_trace* trace) noexcept { return release_handle(trace, Kind::trace, "trace"); }

keel_status keel_mark(const char* text) noexcept { return mark_thread(KEEL_MARK_INSTANT, text); }

keel_status keel_range_begin(const char* text) noexcept { return mark_thread(KEEL_MARK_BEGIN, text); }

keel_status keel_range_end() noexcept { return mark_thread(KEEL_MARK_END, ""); }

keel_status keel_queue_mark(keel_queue* queue, const char* text) noexcept {
  return mark_queue(queue, KEEL_MARK_INSTANT, text);
}

keel_status keel_queue_range_begin(keel_queue* queue, const char* text) noexcept {
  return mark_queue(queue, KEEL_MARK_BEGIN, text);
}

keel_status keel_queue_range_end(keel_queue* queue) noexcept { return mark_queue(queue, KEEL_MARK_END, ""); }

keel_status keel_device_profiler_features(keel_device* device, keel_facts** out_facts) noexcept {
  return guard([&] {
    keel_facts*& result = cleared(out_facts, "out_facts");
    result = to_handle<keel_facts>(profiler_features(from_handle<Context>(device, "device").processor()));
  });
}
