// What a shim tells a lane about a program's work.
#pragma once

#include <semaphore.h>

#include <cstdint>
#include <deque>
#include <memory>
#include <utility>
#include <vector>

namespace keel::shim {

inline constexpr int64_t kNever = INT64_MAX;
int64_t now_ns() noexcept;

// Wakes a lane. It takes no lock, so a vendor's callback may ring it.
class Bell {
 public:
  Bell() noexcept { sem_init(&rings_, 0, 0); }
  void ring() noexcept { sem_post(&rings_); }
  void await(int64_t until_ns = kNever) noexcept;

 private:
  sem_t rings_{};
};

// One call of the program's. Only `start` and the destructor run without the lane's lock.
class Job {
 public:
  // After so long in the device, a job that is not known to be running is taken to wait for something unseen.
  static constexpr int64_t kPatienceNs = 1'000'000'000;

  Job() = default;
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  virtual ~Job() = default;

  // Whether it could run now, as far as work outside its stream is concerned.
  virtual bool is_ready() noexcept { return true; }
  // Lets a job that was held go to the device.
  virtual void start() noexcept = 0;
  virtual bool has_ended() noexcept = 0;
  virtual bool is_running() noexcept { return false; }
  // Has the bell rung when it becomes ready, or, once started, when it ends. False if it has to be polled.
  virtual bool watch(Bell& /*bell*/, bool started) noexcept { return !started; }

  uint64_t kind = 0;  // Jobs of one kind take about as long as each other.
  int64_t patience_ns = kPatienceNs;
  bool rides = false;   // Nothing holds it but the job before it.
  bool is_work = true;  // Otherwise it only keeps its place in the order, and needs no turn.

 private:
  friend class Lane;
  friend class Stream;
  uint64_t number_ = 0;
  int64_t cost_ns_ = 0;
};

inline uint64_t mixed(uint64_t kind, uint64_t more) noexcept {
  const uint64_t product = (kind ^ more) * 0x9e37'79b9'7f4a'7c15;
  return product ^ (product >> 32);
}

// How long the jobs of each kind have taken lately.
class Costs {
 public:
  [[nodiscard]] int64_t of(uint64_t kind) const noexcept;
  void note(uint64_t kind, int64_t ns) noexcept;

 private:
  struct Entry {
    uint64_t kind = 0;
    int64_t ns = 0;
  };
  static constexpr size_t kEntries = 4096;
  std::vector<Entry> entries_{kEntries};
};

using Jobs = std::vector<std::unique_ptr<Job>>;

// A vendor's queue or stream. Its state is under its lane's lock.
class Stream {
 public:
  explicit Stream(bool in_order) : in_order_(in_order) {}

  [[nodiscard]] bool in_order() const noexcept { return in_order_; }

 private:
  friend class Lane;
  using List = std::deque<std::unique_ptr<Job>>;

  [[nodiscard]] bool has_room(const Job& job, int32_t turn) const noexcept;
  [[nodiscard]] bool can_carry(const Job& job) const noexcept;
  [[nodiscard]] bool uses_device() const noexcept { return !flying_.empty() && !stuck_; }
  void hold(std::unique_ptr<Job> job);
  void fly(std::unique_ptr<Job> job, int64_t now);
  // Moves the jobs that have ended to `ended`, and learns from them.
  void retire(Costs& costs, int64_t now, Jobs& ended);

  const bool in_order_;
  bool listed_ = false;
  bool stuck_ = false;  // Its oldest job has outlasted its patience.
  List held_;
  List flying_;
  uint64_t last_held_ = 0;
  int64_t flying_ns_ = 0;  // What they are expected to take.
  int64_t moved_at_ = 0;   // When a job was last seen to end, or the first one started.
  int64_t train_ns_ = 0;   // Of the last held job that does not ride, with its riders.
  size_t train_length_ = 0;
};

}  // namespace keel::shim
