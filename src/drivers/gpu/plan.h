// A program's steps for one set of layouts, and how they are cut into slices that are each brief.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "drivers/gpu/operand.h"

namespace keel::gpu {

class Function;
class Stream;

// What a kernel's entry point takes. In CUDA that is the words alone, in a struct. In OpenCL each place's memory
// follows, as a further argument.
struct Dispatch {
  static constexpr size_t kMostWords = 112;  // With the buffers, that fits OpenCL's 1,024 bytes in practice.
  struct Relocation {
    size_t word;  // Add the place's offset to it and, in CUDA, its address.
    Place place;
  };

  const Function* function = nullptr;
  std::vector<int64_t> words;  // The first is for the launch to fill in, with its first group.
  std::vector<Relocation> places;
};

// One of `dispatch`, `call` and `host` is set.
struct Step {
  Dispatch dispatch;
  std::function<void(Stream&, const Frame&)> call;
  std::function<int32_t(Stream&, const Frame&, const keel_launch_args&)> host;
  int64_t groups = 1;
  int32_t node = 0;
  bool may_fault = false;
  double modelled_ns = 0;
  mutable std::atomic<float> pace{1};       // Measured time over modelled time.
  mutable std::atomic<float> mean_pace{1};  // Over about one pass through its groups.
};

// A place in a plan, as a launch's cursor holds it.
struct Position {
  auto operator<=>(const Position&) const = default;
  size_t step = 0;
  int64_t group = 0;
};

// What one launch puts into the stream: a host step alone, or none.
struct Slice {
  Position begin;
  Position end;
  double expected_ns = 0;
  bool may_fault = false;
};

// What a kernel leaves when it meets a bad value. It claims the record, and writes `site` last.
struct Fault {
  int32_t claimed;
  int32_t site;  // From 1.
  int64_t first;
  int64_t second;
};

class Plan {
 public:
  [[nodiscard]] int64_t scratch_bytes() const noexcept { return scratch_bytes_; }
  [[nodiscard]] const std::deque<Step>& steps() const noexcept { return steps_; }

  // The same slices come again and again for as long as the measured times stay about the same.
  [[nodiscard]] Slice slice(Position begin, double budget_ns) const;
  void learn(const Slice& slice, int64_t measured_ns) const noexcept;
  // Whether to time the command that is starting.
  [[nodiscard]] bool wants_timing() const noexcept;
  [[noreturn]] void fail_with(const Fault& fault) const;

  // Calls `visit(step, first_group, groups)` for each part of a slice.
  template <class Visit>
  void for_each_piece(const Slice& slice, const Visit& visit) const {
    for (Position at = slice.begin; at < slice.end; at = {at.step + 1, 0}) {
      const Step& step = steps_[at.step];
      visit(step, at.group, (at.step == slice.end.step ? slice.end.group : step.groups) - at.group);
    }
  }

  // For the driver, to keep recordings of slices in. Streams of several threads may use it at once.
  mutable std::mutex recordings_mutex;
  mutable std::shared_ptr<void> recordings;

 private:
  friend class Steps;
  struct Site {
    keel_status status;
    std::string_view name;
    std::function<std::string(int64_t, int64_t)> describe;
  };

  std::deque<Step> steps_;
  std::vector<Site> sites_;
  int64_t scratch_bytes_ = 0;
  int64_t wave_groups_ = 1;
  mutable std::atomic<uint32_t> steady_runs_{0};
};

}  // namespace keel::gpu
