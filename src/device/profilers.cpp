#include "device/profilers.h"

#include <algorithm>
#include <mutex>
#include <shared_mutex>

#include "base/log.h"
#include "profile/recorder.h"

namespace keel {
namespace {

struct Profiler {
  const Processor* processor;
  bool started = false;
};

struct Profilers {
  std::shared_mutex mutex;
  std::vector<Profiler> open;

  std::mutex subscriptions_mutex;  // It comes first, since a subscriber may make marks.
  std::vector<const Subscription*> subscriptions;
  std::vector<const OpenNotice*> contexts;

  void publish_marks() const {
    want_vendor_marks(std::ranges::any_of(open, [](const Profiler& one) { return one.processor->profiler().mark; }));
  }
};

constinit PerProcess<Profilers> profilers;

// Keel's own trace is still worth having without the vendor's.
void follow(Profiler& profiler, bool recording) noexcept {
  const Processor& processor = *profiler.processor;
  const keel_driver_profiler& table = processor.profiler();
  if (recording && !profiler.started && table.start) {
    profiler.started = guard([&] { processor.driver().check(table.start(processor.native())); }) == KEEL_OK;
    if (!profiler.started)
      log(KEEL_LOG_WARNING, "the profiler of {} did not start: {}", processor.driver().name(), last_error());
  } else if (!recording && std::exchange(profiler.started, false) && table.stop) {
    table.stop(processor.native());
  }
}

}  // namespace

Ref<Facts> profiler_features(const Processor& processor) {
  const keel_driver_profiler& table = processor.profiler();
  Ref<Facts> facts = make<Facts>();
  facts->add_int("device_times", processor.is_host() || table.fence_times ? 1 : 0);
  facts->add_int("node_times", processor.times_nodes() ? 1 : 0);
  facts->add_int("vendor_marks", table.mark ? 1 : 0);
  facts->add_int("vendor_profiler", (table.flags & KEEL_PROFILER_VENDOR) != 0 ? 1 : 0);
  processor.add_facts(table.features, processor.native(), *facts);
  return facts;
}

void add_profiler(const Processor& processor) {
  if (processor.profiler().size == 0) return;
  Profilers& all = profilers.get();
  const std::lock_guard lock(all.mutex);
  all.open.push_back({&processor});
  all.publish_marks();
  follow(all.open.back(), tracing(kEverything));
}

void remove_profiler(const Processor& processor) noexcept {
  Profilers* const all = profilers.peek();
  if (!all) return;
  const std::lock_guard lock(all->mutex);
  const auto found = std::ranges::find(all->open, &processor, &Profiler::processor);
  if (found == all->open.end()) return;
  follow(*found, false);
  all->open.erase(found);
  all->publish_marks();
}

void mark_for_vendors(int32_t kind, const char* text) noexcept {
  Profilers* const all = profilers.peek();
  if (!all) return;
  const std::shared_lock lock(all->mutex);
  for (const Profiler& profiler : all->open) {
    if (const auto mark = profiler.processor->profiler().mark) mark(profiler.processor->native(), nullptr, kind, text);
  }
}

void warm_up_profilers() {
  Profilers& all = profilers.get();
  const std::lock_guard lock(all.mutex);
  for (const auto& [processor, started] : all.open) {
    if (const auto warm_up = processor->profiler().warm_up; warm_up && !started) {
      processor->driver().check(warm_up(processor->native()));
    }
  }
}

void follow_traces() noexcept {
  Profilers* const all = profilers.peek();
  if (!all) return;
  const std::lock_guard lock(all->mutex);
  for (Profiler& profiler : all->open) follow(profiler, tracing(kEverything));
}

Subscription::Subscription(keel_device_callback_fn callback, void* user)
    : Object(kKind), callback_(callback), user_(user) {
  Profilers& all = profilers.get();
  const std::lock_guard lock(all.subscriptions_mutex);
  all.subscriptions.push_back(this);
  for (const OpenNotice* context : all.contexts) tell(context->device, true);
}

Subscription::~Subscription() {
  Profilers& all = *profilers.peek();
  const std::lock_guard lock(all.subscriptions_mutex);
  std::erase(all.subscriptions, this);
}

OpenNotice::OpenNotice(std::string name) : device(std::move(name)) {
  Profilers& all = profilers.get();
  const std::lock_guard lock(all.subscriptions_mutex);
  all.contexts.push_back(this);
  for (const Subscription* subscription : all.subscriptions) subscription->tell(device, true);
}

OpenNotice::~OpenNotice() {
  Profilers& all = *profilers.peek();
  const std::lock_guard lock(all.subscriptions_mutex);
  std::erase(all.contexts, this);
  for (const Subscription* subscription : all.subscriptions) subscription->tell(device, false);
}

void unload_profilers() noexcept {
  if (const Profilers* all = profilers.peek(); all && all->subscriptions.empty() && all->open.empty())
    profilers.destroy();
}

}  // namespace keel
