// Puts one call of a link into the statistics, and into a trace.
#pragma once

#include "base/time.h"
#include "profile/recorder.h"
#include "profile/statistics.h"

namespace keel::comm {

class CallTimer {
 public:
  // Reading the clock for every small message would add a third to its latency, so those are sampled.
  CallTimer(LinkCall call, int64_t bytes)
      : timing_(link_timing(call)),
        call_(call),
        weight_(bytes <= kSmallBytes && !tracing(kMessages) ? timing_.next_weight() : 1),
        started_ns_(weight_ > 0 ? now_ns() : 0) {}

  // Once the call is sure to be made.
  void count() noexcept { timing_.note_weight(weight_); }

  void end(keel_status status, uint64_t tag, int64_t bytes, std::string_view address) noexcept {
    const bool failed = status != KEEL_OK && status != KEEL_CANCELLED;
    if (weight_ == 0 && !failed) return;
    const int64_t now = now_ns();
    timing_.add(now - started_ns_, failed, weight_);
    if (weight_ == 0 || !tracing(kMessages)) return;
    record({.kind = RecordKind::message,
            .flags = status != KEEL_OK ? kFailed : uint8_t{0},
            .start_ns = started_ns_,
            .body = {.end_ns = now, .number = tag, .bytes = status == KEEL_OK ? bytes : 0},
            .name = link_call_name(call_),
            .detail = address});
  }

 private:
  static constexpr int64_t kSmallBytes = 16384;

  Timing& timing_;
  LinkCall call_;
  int64_t weight_;
  int64_t started_ns_;
};

}  // namespace keel::comm
