// One launch of a plan: its place among the kernels' phases, and whether it must stop.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/error.h"
#include "base/time.h"
#include "drivers/host/kernel.h"
#include "drivers/host/step_times.h"

namespace keel::host {

struct TileRange {
  int64_t first;
  int64_t end;
  [[nodiscard]] int64_t count() const noexcept { return end - first; }
};

// What a plan runs.
struct Steps {
  std::vector<std::unique_ptr<Kernel>> kernels;
  // For each kernel, the packed weights that the next linear step reads first, if there are any.
  std::vector<std::span<const std::byte>> next_weights;
};

class Job {
 public:
  // The scratch that a job needs in front of its kernels'.
  static int64_t header_bytes(int32_t lanes) { return round_up(sizeof(Place) + lanes * sizeof(TileRange), 64); }

  Job(const Steps& steps, int32_t lanes, const keel_launch_args& args);

  // Moves on to the next phase that is worth sharing, and runs those before it on this thread. False if there is none,
  // or the job has stopped. One thread calls it at a time, with no tile in progress.
  bool advance(int32_t lane) noexcept;
  // The tiles of that phase which belong to a lane. Each lane's are taken once.
  [[nodiscard]] TileRange remaining(int32_t lane) const noexcept;
  TileRange take(int32_t lane) noexcept;

  [[nodiscard]] std::span<const std::byte> next_weights() const noexcept { return next_weights_[place_.kernel]; }

  void run(int64_t tile, int32_t lane) noexcept;
  // Asked after a tile, so that each launch makes some progress.
  [[nodiscard]] bool must_stop() const noexcept {
    return __atomic_load_n(yield_, __ATOMIC_RELAXED) != 0 || failed_.load(std::memory_order_relaxed) ||
           deadline_.passed();
  }
  // Keeps a lane's unstarted tiles for the next launch.
  void put_back(int32_t lane, TileRange tiles) noexcept;

  // If `advance` has stopped at an exchange, runs that on this thread. True if the job can then go on.
  bool exchange(const keel_launch_args& args);

  // At the end: throws the first failure, or gives a KEEL_LAUNCH_ value.
  int32_t outcome();

 private:
  // What a later launch needs, which is kept in scratch together with one TileRange per lane.
  struct Place {
    size_t kernel = 0;
    int64_t phase = 0;
    bool part_done = false;  // The ranges say what remains of the phase.
  };

  bool find_phase() noexcept;
  void end_step(bool finished) noexcept;

  std::span<const std::unique_ptr<Kernel>> kernels_;
  std::span<const std::span<const std::byte>> next_weights_;
  int32_t lanes_;
  uint64_t* cursor_;
  const uint32_t* yield_;
  Deadline deadline_;
  bool offers_cores_;
  Place* saved_place_;
  TileRange* ranges_;
  Frame frame_;

  Place place_;
  int64_t tile_count_ = 0;
  bool started_ = false;
  bool at_exchange_ = false;
  int32_t unfinished_progress_ = KEEL_LAUNCH_YIELDED;
  bool kernel_worked_ = false;  // In this launch.
  std::atomic<bool> put_back_{false};
  std::atomic<bool> failed_{false};
  std::optional<Error> failure_;
  alignas(64) StepTimes step_times_;  // Away from what every tile reads.
};

}  // namespace keel::host
