// What users ask of the scheduler, as options and as settings.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "base/facts.h"
#include "sched/policy/standing.h"

namespace keel {

inline constexpr int32_t kMostPriority = 1000;
inline constexpr int64_t kLongestDeadlineNs = 1'000'000'000'000'000;
inline constexpr size_t kLongestQueueName = 63;

// A queue's, or a whole process's.
struct Terms {
  int32_t priority = 0;
  int64_t share = kWhole;
  int64_t deadline_ns = 0;  // None.
  int64_t floor = 0;

  // Those of a queue in a process with these.
  [[nodiscard]] Terms applied_to(const Terms& queue) const noexcept {
    const bool both = deadline_ns > 0 && queue.deadline_ns > 0;
    return {.priority = priority + queue.priority,
            .share = queue.share,  // The process's own divides the device between processes.
            .deadline_ns = both ? std::min(deadline_ns, queue.deadline_ns) : deadline_ns + queue.deadline_ns,
            .floor = std::max(floor, queue.floor)};
  }
  [[nodiscard]] bool valid() const noexcept;
  void describe(Facts& facts) const;
  // KEEL_PRIORITY, KEEL_SHARE, KEEL_DEADLINE and KEEL_FLOOR.
  static Terms from_settings();
};

// What is not given stays as it is.
struct TermsChange {
  std::optional<int32_t> priority;
  std::optional<int64_t> share;
  std::optional<int64_t> deadline_ns;
  std::optional<int64_t> floor;

  void apply_to(Terms& terms) const noexcept;

  // The options may also be any of `others`, all of which come back in `bound`.
  struct Parsed;
  static Parsed parse(std::span<const keel_attr> options, std::span<const keel_attr_spec> others, const char* owner);
};

struct TermsChange::Parsed {
  TermsChange change;
  Attrs bound;
};

struct QueueOptions {
  Terms terms;
  std::string name;
  uint64_t depth = 1;
  int64_t submit_timeout_ns = KEEL_FOREVER;
  bool synchronous = false;  // Lent to one call, which takes any failure with it.
  std::optional<void*> adopted_stream;

  static QueueOptions parse(std::span<const keel_attr> options, const Terms& defaults);
};

// The options of a context that are the scheduler's and not the driver's.
struct ContextOptions {
  const Policy* policy = nullptr;
  const Policy* first_policy = nullptr;  // These two count only for the first context on a processor.
  Terms process;
  TermsChange terms;
  std::optional<int64_t> memory_budget;
  std::string domain;
  int32_t callers = 1;
  bool realtime = false;
  std::vector<keel_attr> for_driver;

  // These two are for opening, with the settings as defaults, and for a change afterwards.
  static ContextOptions parse(std::span<const keel_attr> options);
  static ContextOptions parse_change(std::span<const keel_attr> options);
};

}  // namespace keel
