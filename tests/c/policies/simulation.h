// Processes that share a device, on a simulated clock. Each has a real arbiter, and they exchange its claims.
#pragma once

#include <algorithm>
#include <deque>
#include <string_view>
#include <vector>

#include "sched/policy/arbiter.h"

namespace simulation {

using namespace keel;

constexpr int64_t kMs = 1'000'000;
constexpr int64_t kSecond = 1000 * kMs;
constexpr int64_t kTileNs = 50'000;  // The clock's step.
constexpr int32_t kCores = 2;

// A caller who submits a command, waits for it, and thinks for a while before the next.
struct Habits {
  Urgency urgency;
  int64_t deadline_ns = 0;
  int64_t command_ns = 20 * kMs;
  int64_t gap_ns = 0;
  int64_t start_ns = 0;
  int64_t commands = INT64_MAX;
  int32_t width = kCores;
};

struct Job : Contender {
  Job(const Habits &given, int64_t now)
      : Contender(given.width, kCores), habits(given), arrives(now + given.start_ns) {}

  Habits habits;
  int64_t arrives;
  int64_t submitted = 0;
  int64_t left_ns = 0;
  int64_t worked_ns = 0;  // The simulation's own count, and not the arbiter's.
  int64_t last_worked = 0;
  int64_t longest_wait_ns = 0;
  std::vector<int64_t> latencies;
};

struct Process {
  explicit Process(size_t window) : arbiter(window) {}

  Arbiter arbiter;
  std::deque<Job> jobs;
  Claim claim;
  std::vector<Claim> rivals;
  bool stopped = false;
};

class World {
 public:
  // A device with a window cannot stop a command, and does one at a time.
  explicit World(std::string_view policy, size_t window = 0)
      : policy_(*std::ranges::find(kPolicies, policy, &Policy::name)), window_(window) {}

  Process &process(int64_t share = kWhole) {
    Process &added = processes_.emplace_back(window_);
    added.arbiter.set_policy(policy_);
    added.arbiter.set_process_share(share);
    return added;
  }
  Job &job(Process &process, const Habits &habits) {
    process.arbiter.reserve(process.jobs.size() + 1);
    return process.jobs.emplace_back(habits, now);
  }
  // In the first process, or in one of its own.
  Job &job(const Habits &habits, bool apart) {
    return job(apart || processes_.empty() ? process() : processes_[0], habits);
  }

  static void update(Process &process, Job &job) {
    const Urgency urgency = job.left_ns > 0 ? urgency_of(job, job.submitted) : job.habits.urgency;
    process.arbiter.update(job, urgency, job.left_ns > 0 && job.holds == 0);
  }

  void run(int64_t ns) {
    for (const int64_t end = now + ns; now < end;) {
      // What one process decides can free the device for another at once.
      for (int round = 0; round < 3; ++round) {
        for (Process &process : processes_) {
          if (!process.stopped) schedule(process);
        }
      }
      now += kTileNs;
      work();
    }
  }

  int64_t now = kSecond;
  int32_t most_cores_busy = 0;
  int64_t idle_ns = 0;
  int64_t launches = 0;

 private:
  static Urgency urgency_of(const Job &job, int64_t submitted) {
    Urgency urgency = job.habits.urgency;
    if (job.habits.deadline_ns > 0) urgency.due = submitted + job.habits.deadline_ns;
    return urgency;
  }

  void decide(Process &process) {
    process.rivals.clear();
    for (const Process &other : processes_) {
      if (&other != &process) process.rivals.push_back(other.claim);
    }
    process.arbiter.observe(process.rivals);
    process.arbiter.decide();
  }

  void end_launch(Process &process, Job &job) {
    if (job.launching) process.arbiter.issued(job);
    process.arbiter.finished(job);
    std::erase(device_, &job);
    if (job.left_ns == 0) {
      job.latencies.push_back(now - job.submitted);
      job.arrives = --job.habits.commands > 0 ? now + job.habits.gap_ns : kNever;
    }
    update(process, job);
    if (job.left_ns == 0) process.arbiter.anticipate(job, urgency_of(job, now));
  }

  void schedule(Process &process) {
    Arbiter &arbiter = process.arbiter;
    arbiter.advance(now);
    for (Job &job : process.jobs) {
      if (job.holds > 0 && job.left_ns == 0) end_launch(process, job);
      if (job.contends() && job.urgency != urgency_of(job, job.submitted)) update(process, job);
      if (job.arrives > now) continue;
      job.arrives = kNever;
      job.submitted = job.last_worked = now;
      job.left_ns = job.habits.command_ns;
      update(process, job);
    }
    decide(process);
    for (Job &job : process.jobs) {
      if (!job.launching) continue;
      job.launch_until = std::min(job.launch_until, arbiter.bound(job));
      if (job.launch_until <= now || arbiter.must_yield(job)) end_launch(process, job);
      decide(process);
    }
    while (arbiter.decision().may_launch) {
      Job &job = static_cast<Job &>(*arbiter.decision().leader);
      arbiter.begin(job);
      if (window_ > 0) arbiter.issued(job);
      device_.push_back(&job);
      ++launches;
      update(process, job);
      decide(process);
      job.launch_until = arbiter.bound(job);
    }
    process.claim = arbiter.claim();
  }

  void work() {
    int32_t busy = 0;
    for (Process &process : processes_) {
      for (Job &job : process.jobs) {
        if (process.stopped || job.holds == 0 || (window_ > 0 && device_.front() != &job)) continue;
        busy += job.width;
        job.left_ns -= kTileNs;
        job.worked_ns += kTileNs;
        job.longest_wait_ns = std::max(job.longest_wait_ns, now - kTileNs - job.last_worked);
        job.last_worked = now;
      }
    }
    most_cores_busy = std::max(most_cores_busy, busy);
    if (busy == 0) idle_ns += kTileNs;
  }

  const Policy &policy_;
  size_t window_;
  std::deque<Process> processes_;
  std::vector<Job *> device_;
};

}  // namespace simulation
