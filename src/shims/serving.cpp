// What a lane's callback does.
#include <algorithm>

#include "shims/lane.h"

namespace keel::shim {
namespace {

// A turn is claimed anew this often, so that it has a fresh deadline and the queue's counts move.
constexpr int64_t kLongestTurnNs = 5'000'000;
// A job that cannot ring the bell is looked at after a small part of the time that it has taken so far.
constexpr int64_t kLeastPollNs = 20'000;
constexpr int64_t kMostPollNs = 1'000'000;
constexpr int64_t kPollsPerWait = 16;
// One that can is still looked at, since some runtimes do not call back for a command that has failed.
constexpr int64_t kWatchedPollNs = 20'000'000;
// Each waking takes a core from a CPU device. So where nobody can outrank it, a program that has been busy for long may
// keep the device for a small part of that time after its work has ended.
constexpr int64_t kBusyPerSlack = 8;
constexpr int64_t kMostSlackNs = 5'000'000;
// For so long, a job that keeps a turn from ending is taken to be running.
constexpr int64_t kOwedAfterNs = 10'000'000;

}  // namespace

void Lane::retire(Stream& stream, int64_t now, Jobs& ended) {
  const size_t before = ended.size();
  stream.retire(costs_, now, ended);
  if (ended.size() > before) moved_at_ = now;
}

void Lane::retire_all(int64_t now, Jobs& ended) {
  std::erase_if(streams_, [&](const std::shared_ptr<Stream>& stream) {
    retire(*stream, now, ended);
    stream->listed_ = !stream->held_.empty() || !stream->flying_.empty();
    return !stream->listed_;
  });
}

// Among those whose order lets them go next.
Lane::Place Lane::oldest_held(const std::function<bool(const Stream&, Job&)>& accepts) const {
  Place oldest;
  uint64_t number = UINT64_MAX;
  const bool keeps_order = holding_ == Holding::calls;
  for (const std::shared_ptr<Stream>& stream : streams_) {
    const size_t count = stream->in_order() ? std::min<size_t>(stream->held_.size(), 1) : stream->held_.size();
    for (size_t index = 0; index < count && stream->held_[index]->number_ < number; ++index) {
      Job& job = *stream->held_[index];
      const bool accepted = accepts(*stream, job);
      if (accepted || keeps_order) {
        oldest = accepted ? Place{stream, index} : Place{};
        number = job.number_;
      }
    }
  }
  return oldest;
}

void Lane::start(Locked& locked, const Place& place) {
  Stream& stream = *place.stream;
  const auto held = stream.held_.begin() + static_cast<ptrdiff_t>(place.index);
  std::unique_ptr<Job> job = std::move(*held);
  stream.held_.erase(held);
  if (!job->rides) {
    ++starting_;
    locked.lock.unlock();
    job->start();
    locked.lock.lock();
    --starting_;
  }
  last_started_ = job->number_;
  --held_count_;
  if (job->is_work) {
    stream.fly(std::move(job), moved_at_ = now_ns());
    list(place.stream);
  } else {
    locked.ended.push_back(std::move(job));
  }
  changed_.notify_all();
}

void Lane::start_what_fits(Locked& locked, int32_t turn) {
  // A runtime may make a job wait for an older one of another stream, so that one is never held behind it.
  uint64_t newest = 0;
  for (const std::shared_ptr<Stream>& stream : streams_) {
    if (stream->uses_device()) newest = std::max(newest, stream->flying_.back()->number_);
  }
  const auto fits = [&](const Stream& stream, Job& job) {
    const bool is_owed =
        turn == KEEL_TURN_NONE && job.number_ < newest && stream.flying_.empty() && now_ns() > moved_at_ + kOwedAfterNs;
    return (is_owed || may_start(stream, job, turn)) && (job.rides || job.is_ready());
  };
  while (starting_ == 0 && holds_anything()) {
    const Place place = oldest_held(fits);
    if (!place.stream) return;
    start(locked, place);
  }
}

bool Lane::uses_device() const noexcept {
  return std::ranges::any_of(streams_, [](const auto& stream) { return stream->uses_device(); });
}

bool Lane::wants_device() const {
  const auto could_start = [&](const Stream& stream, Job& job) {
    return may_start(stream, job, KEEL_TURN_FREE) && job.is_ready();
  };
  return uses_device() || oldest_held(could_start).stream;
}

int64_t Lane::lingers_until() const noexcept { return brisk_ || entering_ > 0 ? moved_at_ + kGraceNs : 0; }

// How late it may notice that a stream has run dry.
int64_t Lane::slack_ns(int32_t turn, int64_t now) const noexcept {
  const int64_t lingering = brisk_ && turn != KEEL_TURN_NONE ? kGraceNs : 0;
  const int64_t earned = turn == KEEL_TURN_FREE ? std::min((now - busy_since_) / kBusyPerSlack, kMostSlackNs) : 0;
  return std::max(lingering, earned);
}

void Lane::sleep(Locked& locked, int32_t turn) {
  const int64_t now = now_ns();
  const int64_t slack = slack_ns(turn, now);
  const bool lingers = phase_ == Phase::claiming && !uses_device();
  int64_t until = lingers ? lingers_until() : now + kWatchedPollNs;
  const auto watch = [&](Job& job, bool started) {
    if (job.watch(bell_, started)) return;
    until = std::min(until, now + std::clamp((now - moved_at_) / kPollsPerWait, kLeastPollNs, kMostPollNs));
  };
  for (const std::shared_ptr<Stream>& stream : streams_) {
    const Stream::List& flying = stream->flying_;
    const Stream::List& held = stream->held_;
    for (const std::unique_ptr<Job>& job : held) {
      watch(*job, false);
      if (stream->in_order()) break;
    }
    if (flying.empty()) continue;
    if (held.empty() && stream->flying_ns_ < slack && now < stream->moved_at_ + slack) {
      until = std::min(until, now + slack);
    } else if (!stream->in_order()) {
      for (const std::unique_ptr<Job>& job : flying) watch(*job, true);
    } else {
      // With a backlog, the window is filled again while half of it is still running.
      watch(turn == KEEL_TURN_FREE && !held.empty() ? *flying[(flying.size() - 1) / 2] : *flying.back(), true);
    }
  }
  locked.lock.unlock();
  locked.ended.clear();
  bell_.await(until);
  locked.lock.lock();
}

void Lane::take_turn(Locked& locked) {
  const int64_t began = now_ns();
  for (int64_t now = began; !stopped_; now = now_ns()) {
    retire_all(now, locked.ended);
    int32_t turn = ask_turn(now);
    if (now > began + kLongestTurnNs) {
      // With nobody to take the device in between, the next turn can go on with what is in it.
      if (turn == KEEL_TURN_FREE) return;
      turn = KEEL_TURN_NONE;
    }
    start_what_fits(locked, turn);
    if (!uses_device() && (turn == KEEL_TURN_NONE || now >= lingers_until())) return;
    sleep(locked, turn);
  }
}

keel_status Lane::serve(void* lane, keel_status status) noexcept {
  Lane& self = *static_cast<Lane*>(lane);
  Locked locked(self.mutex_);
  self.serving_ = true;
  try {
    if (status != KEEL_OK) self.stopped_ = true;
    if (self.phase_ == Phase::claiming) self.take_turn(locked);
    while (self.phase_ == Phase::watching && !self.stopped_) {
      self.retire_all(now_ns(), locked.ended);
      if (self.streams_.empty() || self.wants_device()) break;
      self.sleep(locked, KEEL_TURN_NONE);
    }
    if (!self.stopped_) self.go_on();
  } catch (const std::bad_alloc&) {
    self.stopped_ = true;
  }
  const bool stopped = self.stopped_;
  locked.lock.unlock();
  locked.ended.clear();
  if (stopped) self.rush();
  locked.lock.lock();
  self.serving_ = false;
  self.changed_.notify_all();
  return KEEL_OK;
}

void Lane::go_on() {
  if (wants_device() || (phase_ == Phase::claiming && turn_ != KEEL_TURN_NONE && now_ns() < lingers_until())) {
    submit(Phase::claiming);
  } else if (!streams_.empty()) {
    submit(Phase::watching);
  } else {
    phase_ = Phase::idle;
    turn_ = KEEL_TURN_NONE;
  }
}

}  // namespace keel::shim
