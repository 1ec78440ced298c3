// Counts a scope that may be too brief to time each time. It has failed unless it says otherwise.
#pragma once

#include "base/time.h"
#include "profile/statistics.h"

namespace keel {

class SampledTimed {
 public:
  explicit SampledTimed(Timing& timing) noexcept
      : timing_(timing), weight_(timing.next_weight()), started_ns_(weight_ > 0 ? now_ns() : 0) {
    timing.note_weight(weight_);
  }
  SampledTimed(const SampledTimed&) = delete;
  SampledTimed& operator=(const SampledTimed&) = delete;
  ~SampledTimed() {
    if (weight_ > 0 || failed_) timing_.add(now_ns() - started_ns_, failed_, weight_);
  }

  void succeed() noexcept { failed_ = false; }

 private:
  Timing& timing_;
  int64_t weight_;
  int64_t started_ns_;
  bool failed_ = true;
};

}  // namespace keel
