// All of a program's work on one device, scheduled as one Keel queue.
//
// While there are jobs, one callback of the lane's is under way or submitted: from keel_queue_occupy() if any job can
// use the device, and otherwise a plain one, which waits until some can. A job that finds the turn its own and room in
// its stream's window goes to the device from the program's thread. Any other is held, and the callback starts it.
#pragma once

#include <keel/keel.h>

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>

#include "shims/job.h"

namespace keel::shim {

class Lane {
 public:
  enum class Holding : uint8_t {
    gates,  // A held job is in the vendor's queue already, behind a gate. Streams are independent.
    calls,  // A held job is a call yet to be made, and maybe awaited. All are made in the order in which they came.
  };
  enum class Entry : uint8_t { now, riding, held };
  using Streams = std::vector<std::shared_ptr<Stream>>;

  // The process's lane for a device, which lasts for ever. Null if Keel cannot schedule it. `threads` is for the host.
  static Lane* find(const std::string& device, const char* name, Holding holding, int64_t threads = 0);
  // Those that there are so far.
  static std::vector<Lane*> all();
  // Lets go of all that is held, and schedules no more. It comes by itself at exit.
  static void stop_all() noexcept;

  // Says how a job is to enter. Then exactly one of the next three follows.
  Entry admit(Stream& stream, Job& job);
  void launched(const std::shared_ptr<Stream>& stream, std::unique_ptr<Job> job);
  // Gives its ticket.
  uint64_t hold(const std::shared_ptr<Stream>& stream, std::unique_ptr<Job> job);
  void withdraw(Entry entry);

  [[nodiscard]] bool holds_anything() const noexcept { return held_count_.load() > 0; }
  // Gives a ticket for the jobs that are held now: those of one stream, or all. It is 0 if there are none.
  [[nodiscard]] uint64_t ticket(const Stream* stream = nullptr);
  // For Holding::calls: waits until those have started. False if the time comes first.
  bool await(uint64_t ticket, int64_t until_ns = kNever);
  // Starts all that is held, whoever's turn it is.
  void rush();

 private:
  // A program that comes back within this time keeps the device through its gaps, as a queue of Keel's does.
  static constexpr int64_t kGraceNs = 500'000;

  enum class Phase : uint8_t { idle, claiming, watching };
  // The lock. Jobs are destroyed once it is released, since that can run the program's own callbacks.
  struct Locked {
    explicit Locked(std::mutex& mutex) : lock(mutex) {}
    Jobs ended;
    std::unique_lock<std::mutex> lock;
  };
  struct Place {
    std::shared_ptr<Stream> stream;
    size_t index = 0;
  };

  Lane(keel_queue* queue, Holding holding) noexcept : queue_(queue), holding_(holding) {}

  // In lane.cpp: the program's side.
  void list(const std::shared_ptr<Stream>& stream);
  void submit(Phase phase);
  int32_t ask_turn(int64_t now) noexcept;
  [[nodiscard]] bool may_start(const Stream& stream, const Job& job, int32_t turn) const noexcept;
  void stop();

  // In serving.cpp: the callback's side.
  static keel_status serve(void* lane, keel_status status) noexcept;
  void take_turn(Locked& locked);
  void go_on();
  void retire(Stream& stream, int64_t now, Jobs& ended);
  void retire_all(int64_t now, Jobs& ended);
  [[nodiscard]] Place oldest_held(const std::function<bool(const Stream&, Job&)>& accepts) const;
  void start(Locked& locked, const Place& place);
  void start_what_fits(Locked& locked, int32_t turn);
  [[nodiscard]] bool uses_device() const noexcept;
  [[nodiscard]] bool wants_device() const;
  [[nodiscard]] int64_t lingers_until() const noexcept;
  [[nodiscard]] int64_t slack_ns(int32_t turn, int64_t now) const noexcept;
  void sleep(Locked& locked, int32_t turn);

  keel_queue* const queue_;
  const Holding holding_;
  Bell bell_;
  std::atomic<size_t> held_count_{0};  // With the one that is being started.

  std::mutex mutex_;
  std::condition_variable changed_;  // A job has been started.
  Streams streams_;                  // Those that have jobs.
  Costs costs_;
  Phase phase_ = Phase::idle;
  bool stopped_ = false;  // Everything passes through.
  bool serving_ = false;
  int32_t starting_ = 0;
  int32_t entering_ = 0;  // Jobs that were admitted, and have yet to be handed over.
  uint64_t jobs_so_far_ = 0;
  uint64_t last_held_ = 0;
  uint64_t last_started_ = 0;
  int32_t turn_ = KEEL_TURN_NONE;
  int64_t asked_at_ = 0;
  int64_t moved_at_ = 0;    // When a job last came or ended.
  int64_t busy_since_ = 0;  // When it began to claim one turn after another.
  bool brisk_ = false;      // The program came back at once when it last ran dry.
};

}  // namespace keel::shim
