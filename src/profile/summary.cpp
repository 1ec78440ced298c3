#include <map>
#include <set>

#include "base/float_mode.h"
#include "profile/report.h"

namespace keel {
namespace {

struct Totals {
  int64_t count = 0;
  uint64_t ns = 0;  // A damaged file may wrap it.
  double flops = 0;
  double bytes = 0;
};

using ByOperator = std::map<std::string, Totals, std::less<>>;

// A graph's launch is left to its nodes, if they were recorded.
bool is_work(const Record& record, uint32_t categories) {
  if (record.kind == RecordKind::node || record.kind == RecordKind::copy) return true;
  return record.kind == RecordKind::launch && ((record.flags & kHasNodes) == 0 || (categories & kNodes) == 0);
}

// Gives the number of events.
int64_t add_up(const Recording& recording, std::map<std::string_view, ByOperator>& devices) {
  std::map<int64_t, std::string_view> device_of;
  recording.for_each([&](const Record& record) {
    if (record.kind == RecordKind::queue_name) device_of[record.body.queue] = record.detail;
  });
  int64_t events = 0;
  recording.for_each([&](const Record& record) {
    events += category_of(record.kind) != kEverything ? 1 : 0;
    if (!is_work(record, recording.categories())) return;
    const std::string_view device = device_of.try_emplace(record.body.queue, "unknown").first->second;
    Totals& totals = devices[device][std::string(record.name)];
    totals.ns += std::max<int64_t>(record.body.end_ns - record.start_ns, 0);
    if ((record.flags & kFinished) == 0) return;
    ++totals.count;
    totals.flops += static_cast<double>(record.body.flops);
    totals.bytes += static_cast<double>(record.body.bytes);
  });
  return events;
}

}  // namespace

void summarize(const std::list<Recording>& recordings, Facts& facts) {
  const DefaultFloatMode mode;
  std::map<std::string_view, ByOperator> devices;
  std::set<int64_t> processes;
  int64_t events = 0;
  uint64_t dropped = 0;
  int64_t bytes = 0;
  std::string trouble;
  for (const Recording& recording : recordings) {
    events += add_up(recording, devices);
    if (recording.pid() != 0) processes.insert(recording.pid());
    dropped += recording.dropped();
    bytes += recording.bytes();
    if (trouble.empty()) trouble = recording.trouble();
  }
  facts.add_int("processes", std::ssize(processes));
  facts.add_int("events", events);
  facts.add_int("dropped", static_cast<int64_t>(dropped));
  facts.add_int("bytes", bytes);
  facts.add_text("trouble", trouble);
  Facts& by_device = facts.add_group("operators");
  for (const auto& [device, operators] : devices) {
    Facts& by_operator = by_device.add_group(std::string(device).c_str());
    for (const auto& [name, totals] : operators) {
      Facts& entry = by_operator.add_group(name.c_str());
      entry.add_int("count", totals.count);
      entry.add_int("total_ns", static_cast<int64_t>(totals.ns));
      entry.add({.name = "flops", .kind = KEEL_ATTR_REAL, .real = totals.flops});
      entry.add({.name = "bytes", .kind = KEEL_ATTR_REAL, .real = totals.bytes});
    }
  }
}

}  // namespace keel
