// The times of a host launch's steps, reported in batches. Between two steps every other thread is waiting, the caches
// are full of weights, and the statistics were last touched on another core. So all that is done there is a store.
#pragma once

#include <keel/driver_program.h>

#include <array>
#include <span>
#include <utility>

#include "base/host_launch.h"
#include "base/time.h"

namespace keel::host {

class StepTimes {
 public:
  explicit StepTimes(const keel_launch_args& args) noexcept
      : report_(args.report_time),
        sink_(args.sink),
        most_((args.flags & kReportEachStep) != 0 ? 1 : kMost),
        start_ns_(report_ ? now_ns() : 0) {}

  // The step began when the last one ended.
  void end(int32_t node, bool finished) noexcept {
    if (!report_) return;
    const int64_t now = now_ns();
    steps_[count_++] = {now, node, finished ? 1 : 0};
    if (count_ == most_ || now - start_ns_ > kLongestDelayNs) report();
  }

  void report() noexcept {
    for (const Step& step : std::span(steps_).first(std::exchange(count_, 0))) {
      report_(sink_, step.node, std::exchange(start_ns_, step.end_ns), step.end_ns, step.finished);
    }
  }

 private:
  struct Step {
    int64_t end_ns;
    int32_t node;
    int32_t finished;
  };

  static constexpr size_t kMost = 128;
  static constexpr int64_t kLongestDelayNs = 5'000'000;  // Of the steps that a crash can lose.

  keel_time_fn report_;
  void* sink_;
  size_t most_;
  int64_t start_ns_;  // Of the first step that has not been reported.
  size_t count_ = 0;
  std::array<Step, kMost> steps_;
};

}  // namespace keel::host
