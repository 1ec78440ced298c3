// The tile pool: threads that help a launching thread through one job at a time.
//
// Each lane starts a phase with its own range of tiles, so threads stream through neighbouring memory and share no
// counter; one that runs out takes from the others. A phase ends when its tiles have, and whoever ran the last one
// sees that the next starts. Finished tiles are counted by squads of a few lanes, and only finished squads by the whole
// crew. A thread touches the job only while it holds a tile, so one that is asleep or descheduled without a tile delays
// nothing, not even the end of the launch.
#pragma once

#include <atomic>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

#include "drivers/host/cores.h"
#include "drivers/host/job.h"
#include "drivers/host/upcoming.h"

namespace keel::host {

class Crew {
 public:
  // Starts `lanes - 1` threads, which change their own affinity if it `moves`.
  Crew(int32_t lanes, bool moves);
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew() { dismiss(); }

  [[nodiscard]] int32_t lanes() const noexcept { return static_cast<int32_t>(lanes_.size()); }
  [[nodiscard]] bool moves() const noexcept { return cores_.moves(); }
  // From a phase that Job::advance has just reached, until the job ends or stops. The caller is lane 0.
  void run(Job& job) noexcept;

 private:
  static constexpr int32_t kSquadLanes = 8;

  // Some processors' cache lines are of 128 bytes, and others fetch them in pairs.
  struct alignas(128) Lane {
    std::atomic<int64_t> unclaimed{0};  // Claiming is subtracting, so this may dip below 0.
    int64_t end = 0;
  };
  struct alignas(128) Count {
    std::atomic<int64_t> unfinished{0};
  };
  // A thread's own.
  struct Hand {
    int32_t lane;
    UpcomingWeights upcoming;
  };

  void help(int32_t lane) noexcept;
  void work(Hand& hand, int64_t held) noexcept;
  bool hand_over(Hand& hand) noexcept;
  bool take_offer() noexcept;
  bool start_next_phase(int32_t own) noexcept;
  bool run_tiles(Hand& hand, int64_t held) noexcept;
  bool report(int32_t lane, int64_t tiles) noexcept;
  void open_phase(int32_t own) noexcept;
  void put_back_unclaimed() noexcept;
  void announce() noexcept;
  void await_news(Hand& hand, uint32_t seen) noexcept;
  void dismiss() noexcept;

  std::vector<Lane> lanes_;
  std::vector<Count> squads_;  // Of the tiles that began in their lanes.
  Cores cores_;
  std::vector<std::thread> threads_;
  Job* job_ = nullptr;
  Count all_squads_;
  alignas(128) std::atomic<uint32_t> news_{0};
  std::atomic<bool> offered_{false};  // A phase has ended, and whoever clears this starts the next.
  std::atomic<int32_t> sleepers_{0};
  std::atomic<bool> job_over_{false};
  std::atomic<bool> gentle_{false};  // The job has stopped or ended, so waiting threads offer theirs.
  std::atomic<bool> dismissed_{false};
};

// A processor's idle crews. Commands that run side by side each borrow their own.
class Crews {
 public:
  void run(Job& job, int32_t lanes, bool moves);
  void dismiss_idle() noexcept;

 private:
  std::mutex mutex_;
  std::list<Crew> idle_;
};

}  // namespace keel::host
