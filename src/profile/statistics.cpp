#include "profile/statistics.h"

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>

#include "base/time.h"
#include "profile/recorder.h"

namespace keel {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;
constexpr std::array kLinkCalls = {"connect", "accept", "send", "receive", "probe", "close"};

template <class T>
using ByName = std::map<std::string, T, std::less<>>;

struct Statistics {
  std::mutex mutex;
  ByName<OperatorTimings> operators;
  std::array<Timing, kLinkCalls.size()> links;
  ByName<ByName<Timing>> vendors;
  ByName<MemoryMeter> devices;
};

constinit PerProcess<Statistics> statistics;

template <class T, class... Args>
T& entry(ByName<T>& entries, std::string_view name, Args... args) {
  const auto found = entries.find(name);
  return found != entries.end() ? found->second : entries.try_emplace(std::string(name), args...).first->second;
}

template <class Better>
void keep_best(std::atomic<int64_t>& best, int64_t value, Better better) noexcept {
  for (int64_t seen = best.load(kRelaxed); better(value, seen) && !best.compare_exchange_weak(seen, value, kRelaxed);) {
  }
}

}  // namespace

void Timing::add(int64_t ns, bool failed, int64_t weight) noexcept {
  if (failed) failures_.fetch_add(1, kRelaxed);
  if (weight == 0) return;
  ns = std::clamp<int64_t>(ns, 0, (int64_t{1} << kLongestBits) - 1);
  const int shift = std::max(static_cast<int>(std::bit_width(static_cast<uint64_t>(ns))) - 1 - kFineBits, 0);
  buckets_[(shift << kFineBits) + (ns >> shift)].fetch_add(weight, kRelaxed);
  total_.fetch_add(ns * weight, kRelaxed);
  keep_best(shortest_, ns, std::less());
  keep_best(longest_, ns, std::greater());
}

void Timing::reset() noexcept {
  longest_.store(-1, kRelaxed);
  shortest_.store(INT64_MAX, kRelaxed);
  for (std::atomic<int64_t>* sum : {&total_, &failures_, &weighed_singly_}) sum->store(0, kRelaxed);
  for (Shard& shard : untimed_) shard.calls.store(0, kRelaxed);
  for (std::atomic<int64_t>& bucket : buckets_) bucket.store(0, kRelaxed);
}

int64_t Timing::count() const noexcept {
  int64_t count = 0;
  for (const std::atomic<int64_t>& bucket : buckets_) count += bucket.load(kRelaxed);
  return count;
}

void Timing::describe(const char* name, Facts& parent) const {
  const int64_t longest = longest_.load(kRelaxed);
  const int64_t shortest = std::min(shortest_.load(kRelaxed), longest);
  std::array<int64_t, kBuckets> so_far{};
  int64_t count = 0;
  for (size_t i = 0; i < kBuckets; ++i) so_far[i] = count += buckets_[i].load(kRelaxed);
  if (longest < 0 || count == 0) return;

  const auto percentile = [&](int64_t percent) {
    const int64_t bucket = std::ranges::lower_bound(so_far, (count * percent + 99) / 100) - so_far.begin();
    const int64_t shift = std::max<int64_t>((bucket >> kFineBits) - 1, 0);
    const int64_t middle = ((bucket - (shift << kFineBits)) << shift) + ((int64_t{1} << shift) / 2);
    return std::clamp(middle, shortest, longest);
  };
  Facts& facts = parent.add_group(name);
  int64_t untimed = 0;
  for (const Shard& shard : untimed_) untimed += shard.calls.load(kRelaxed);
  facts.add_int("count", std::max<int64_t>(count + untimed, 1));
  facts.add_int("failures", failures_.load(kRelaxed));
  facts.add_int("total_ns", total_ns());
  facts.add_int("min_ns", shortest);
  facts.add_int("max_ns", longest);
  facts.add_int("p50_ns", percentile(50));
  facts.add_int("p90_ns", percentile(90));
  facts.add_int("p99_ns", percentile(99));
}

Timed::Timed(Timing& timing) noexcept
    : timing_(timing), started_ns_(now_ns()), exceptions_(std::uncaught_exceptions()) {}

Timed::~Timed() { timing_.add(now_ns() - started_ns_, std::uncaught_exceptions() > exceptions_); }

void MemoryMeter::add(int64_t bytes) noexcept {
  const int64_t used = used_.fetch_add(bytes, kRelaxed) + bytes;
  keep_best(peak_, used, std::greater());
  if (tracing(kMemory))
    record({.kind = RecordKind::memory, .start_ns = now_ns(), .body = {.bytes = used}, .name = device_});
}

void MemoryMeter::describe(Facts& facts) const {
  const int64_t used = used_.load();
  facts.add_int("memory_bytes", used);
  facts.add_int("peak_memory_bytes", std::max(peak_.load(), used));
}

const char* link_call_name(LinkCall call) noexcept { return kLinkCalls[static_cast<size_t>(call)]; }

OperatorTimings& operator_timings(std::string_view name) {
  Statistics& all = statistics.get();
  const std::lock_guard lock(all.mutex);
  return entry(all.operators, name, name);
}

Timing& link_timing(LinkCall call) { return statistics.get().links[static_cast<size_t>(call)]; }

Timing& vendor_timing(std::string_view library, std::string_view symbol) {
  Statistics& all = statistics.get();
  const std::lock_guard lock(all.mutex);
  return entry(entry(all.vendors, library), symbol);
}

MemoryMeter& memory_meter(std::string_view device) {
  Statistics& all = statistics.get();
  const std::lock_guard lock(all.mutex);
  return entry(all.devices, device, device);
}

void describe_statistics(Facts& facts) {
  Statistics& all = statistics.get();
  const std::lock_guard lock(all.mutex);
  Facts& operators = facts.add_group("operators");
  for (const auto& [name, timings] : all.operators) {
    if (timings.prepare.empty() && timings.plan.empty() && timings.execute.empty()) continue;
    Facts& stages = operators.add_group(name.c_str());
    timings.prepare.describe("prepare", stages);
    timings.plan.describe("plan", stages);
    timings.execute.describe("execute", stages);
  }
  Facts& links = facts.add_group("links");
  for (size_t i = 0; i < kLinkCalls.size(); ++i) all.links[i].describe(kLinkCalls[i], links);
  Facts& vendors = facts.add_group("vendors");
  for (const auto& [library, symbols] : all.vendors) {
    Facts& calls = vendors.add_group(library.c_str());
    for (const auto& [symbol, timing] : symbols) timing.describe(symbol.c_str(), calls);
  }
  Facts& devices = facts.add_group("devices");
  for (const auto& [name, meter] : all.devices) meter.describe(devices.add_group(name.c_str()));
}

void reset_statistics() noexcept {
  Statistics* const all = statistics.peek();
  if (!all) return;
  const std::lock_guard lock(all->mutex);
  for (auto& [name, timings] : all->operators) {
    for (Timing* timing : {&timings.prepare, &timings.plan, &timings.execute}) timing->reset();
  }
  for (Timing& timing : all->links) timing.reset();
  for (auto& [library, symbols] : all->vendors) {
    for (auto& [symbol, timing] : symbols) timing.reset();
  }
  for (auto& [name, meter] : all->devices) meter.reset();
}

void unload_statistics() noexcept { statistics.destroy(); }

}  // namespace keel
