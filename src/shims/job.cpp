#include "shims/job.h"

#include <keel/queue.h>

#include <algorithm>
#include <cerrno>
#include <ctime>

namespace keel::shim {
namespace {

constexpr int64_t kSecondNs = 1'000'000'000;
// A stream's window: the work that it may have in the device. Urgent work can wait that long.
constexpr int64_t kContestedWindowNs = 500'000;
constexpr int64_t kFreeWindowNs = 8'000'000;
// This bounds the harm of a wrong guess at what jobs take.
constexpr size_t kLongestWindow = 64;
constexpr int64_t kUnknownCostNs = kFreeWindowNs;
// Holding a brief job by itself would cost more than running it.
constexpr int64_t kLongestTrainNs = kContestedWindowNs / 2;
constexpr size_t kLongestTrain = kLongestWindow / 2;

timespec as_timespec(int64_t ns) noexcept { return {.tv_sec = ns / kSecondNs, .tv_nsec = ns % kSecondNs}; }

int wait_until(sem_t& semaphore, int64_t until_ns) noexcept {
  if (until_ns == kNever) return sem_wait(&semaphore);
#if __GLIBC_PREREQ(2, 30)
  const timespec until = as_timespec(until_ns);
  return sem_clockwait(&semaphore, CLOCK_MONOTONIC, &until);
#else
  timespec today{};
  clock_gettime(CLOCK_REALTIME, &today);
  const timespec until = as_timespec(today.tv_sec * kSecondNs + today.tv_nsec + (until_ns - now_ns()));
  return sem_timedwait(&semaphore, &until);
#endif
}

}  // namespace

int64_t now_ns() noexcept {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * kSecondNs + now.tv_nsec;
}

void Bell::await(int64_t until_ns) noexcept {
  while (wait_until(rings_, until_ns) != 0 && errno == EINTR) {
  }
  while (sem_trywait(&rings_) == 0) {
  }
}

int64_t Costs::of(uint64_t kind) const noexcept {
  const Entry& entry = entries_[kind % kEntries];
  return entry.kind == kind && entry.ns > 0 ? entry.ns : kUnknownCostNs;
}

void Costs::note(uint64_t kind, int64_t ns) noexcept {
  Entry& entry = entries_[kind % kEntries];
  ns = std::clamp<int64_t>(ns, 1, kFreeWindowNs);  // Longer makes no difference, and would be slow to forget.
  entry = {kind, entry.kind == kind ? (entry.ns + ns + 1) / 2 : ns};
}

bool Stream::has_room(const Job& job, int32_t turn) const noexcept {
  if (turn == KEEL_TURN_NONE) return false;
  const bool free = turn == KEEL_TURN_FREE;
  // A second job keeps the device busy while the end of the first is being noticed.
  if (flying_.size() < (free ? 2U : 1U)) return true;
  return flying_.size() < kLongestWindow && flying_ns_ + job.cost_ns_ <= (free ? kFreeWindowNs : kContestedWindowNs);
}

bool Stream::can_carry(const Job& job) const noexcept {
  return in_order_ && !held_.empty() && train_length_ < kLongestTrain && train_ns_ + job.cost_ns_ <= kLongestTrainNs;
}

void Stream::hold(std::unique_ptr<Job> job) {
  if (!job->rides) train_ns_ = train_length_ = 0;
  train_ns_ += job->cost_ns_;
  ++train_length_;
  held_.push_back(std::move(job));
}

void Stream::fly(std::unique_ptr<Job> job, int64_t now) {
  if (flying_.empty()) moved_at_ = now;
  flying_ns_ += job->cost_ns_;
  flying_.push_back(std::move(job));
}

void Stream::retire(Costs& costs, int64_t now, Jobs& ended) {
  const size_t before = ended.size();
  for (auto next = flying_.begin(); next != flying_.end();) {
    if ((*next)->has_ended()) {
      ended.push_back(std::move(*next));
      next = flying_.erase(next);
    } else if (in_order_) {
      break;
    } else {
      ++next;
    }
  }
  const auto count = static_cast<int64_t>(ended.size() - before);
  if (count == 0) {
    stuck_ = !flying_.empty() && now - moved_at_ > flying_.front()->patience_ns && !flying_.front()->is_running();
    return;
  }
  for (size_t index = before; index < ended.size(); ++index) {
    costs.note(ended[index]->kind, (now - moved_at_) / count);
    flying_ns_ -= ended[index]->cost_ns_;
  }
  moved_at_ = now;
  stuck_ = false;
}

}  // namespace keel::shim
