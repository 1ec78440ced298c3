// How a program's threads enter a lane.
#include "shims/lane.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>

namespace keel::shim {
namespace {

// While nobody else is known to want the device, a stream of brief jobs does not ask at each one.
constexpr int64_t kTrustNs = 200'000;

struct Lanes {
  std::mutex mutex;
  std::map<std::string, Lane*> by_device;
  std::atomic<pid_t> owner{0};
};

// It is never destroyed, since the program's threads may outlast its static objects.
Lanes& lanes() {
  static auto* const all = new Lanes;
  return *all;
}

keel_queue* open_queue(const std::string& device_name, const char* name, int64_t threads) {
  const keel_attr width{.name = "threads", .kind = KEEL_ATTR_INT, .integer = threads};
  keel_device* device = nullptr;
  const keel_attr label{.name = "name", .kind = KEEL_ATTR_TEXT, .text = name};
  keel_queue* queue = nullptr;
  if (keel_device_open(device_name.c_str(), &width, threads > 0 ? 1 : 0, &device) != KEEL_OK ||
      keel_queue_create(device, &label, 1, &queue) != KEEL_OK) {
    // The user asked for scheduling, and the program has no call through which to hear of this.
    std::fprintf(stderr, "keel: %s is not scheduled: %s\n", name, keel_last_error());
  }
  keel_device_release(device);
  return queue;
}

}  // namespace

Lane* Lane::find(const std::string& device, const char* name, Holding holding, int64_t threads) {
  Lanes& known = lanes();
  const std::lock_guard lock(known.mutex);
  const auto [entry, is_new] = known.by_device.try_emplace(device);
  if (!is_new) return entry->second;
  if (keel_queue* const queue = open_queue(device, name, threads)) entry->second = new Lane(queue, holding);
  // The vendor's library has registered its own clean-up by now, so this comes before that.
  if (pid_t none = 0; known.owner.compare_exchange_strong(none, getpid())) std::atexit(stop_all);
  return entry->second;
}

void Lane::stop_all() noexcept {
  if (lanes().owner != getpid()) return;  // A forked child has the locks, and not the threads that hold them.
  for (Lane* lane : all()) lane->stop();
}

std::vector<Lane*> Lane::all() {
  const std::lock_guard lock(lanes().mutex);
  std::vector<Lane*> found;
  for (const auto& entry : lanes().by_device) {
    if (entry.second) found.push_back(entry.second);
  }
  return found;
}

void Lane::submit(Phase phase) {
  if (std::exchange(phase_, phase) != Phase::claiming) busy_since_ = now_ns();
  turn_ = KEEL_TURN_NONE;
  const auto how = phase == Phase::claiming ? keel_queue_occupy : keel_queue_callback;
  if (how(queue_, serve, this, nullptr) != KEEL_OK) stopped_ = true;
}

int32_t Lane::ask_turn(int64_t now) noexcept {
  asked_at_ = now;
  if (keel_queue_turn(queue_, &turn_) != KEEL_OK) turn_ = KEEL_TURN_FREE;
  return turn_;
}

bool Lane::may_start(const Stream& stream, const Job& job, int32_t turn) const noexcept {
  if (job.rides || !job.is_work) return true;
  if (!stream.stuck_) return stream.has_room(job, turn);
  // What the stream waits for may be a call that the program has yet to make, and cannot while it is kept waiting.
  return holding_ == Holding::calls && turn != KEEL_TURN_NONE;
}

Lane::Entry Lane::admit(Stream& stream, Job& job) {
  Locked locked(mutex_);
  const int64_t now = now_ns();
  job.cost_ns_ = costs_.of(job.kind);
  if (holding_ == Holding::calls && holds_anything()) return Entry::held;
  if (!stopped_) {
    if (!job.is_ready()) return Entry::held;
    if (!stream.held_.empty()) return stream.can_carry(job) ? Entry::riding : Entry::held;
    retire(stream, now, locked.ended);
    if (!uses_device()) brisk_ = now < moved_at_ + kGraceNs;
    moved_at_ = now;
    if (phase_ == Phase::idle) submit(Phase::claiming);
    if (turn_ != KEEL_TURN_FREE || now > asked_at_ + kTrustNs) ask_turn(now);
    if (!stopped_ && !may_start(stream, job, turn_)) return Entry::held;
  }
  ++entering_;
  return Entry::now;
}

void Lane::withdraw(Entry entry) {
  const std::lock_guard lock(mutex_);
  if (entry == Entry::now) --entering_;
}

void Lane::list(const std::shared_ptr<Stream>& stream) {
  if (!std::exchange(stream->listed_, true)) streams_.push_back(stream);
  if (phase_ == Phase::idle) {
    submit(wants_device() ? Phase::claiming : Phase::watching);
  } else if (phase_ == Phase::watching) {
    bell_.ring();
  }
}

void Lane::launched(const std::shared_ptr<Stream>& stream, std::unique_ptr<Job> job) {
  const std::lock_guard lock(mutex_);
  --entering_;
  if (stopped_) return;
  job->number_ = ++jobs_so_far_;
  stream->fly(std::move(job), now_ns());
  list(stream);
}

uint64_t Lane::hold(const std::shared_ptr<Stream>& stream, std::unique_ptr<Job> job) {
  std::unique_lock lock(mutex_);
  const uint64_t ticket = last_held_ = stream->last_held_ = job->number_ = ++jobs_so_far_;
  const bool is_next = stream->held_.empty() || !stream->in_order();
  stream->hold(std::move(job));
  ++held_count_;
  list(stream);
  const bool stopped = stopped_;
  lock.unlock();
  if (is_next) bell_.ring();
  if (stopped) rush();
  return ticket;
}

uint64_t Lane::ticket(const Stream* stream) {
  if (!holds_anything()) return 0;
  const std::lock_guard lock(mutex_);
  const uint64_t last = stream ? stream->last_held_ : last_held_;
  return last > last_started_ ? last : 0;
}

bool Lane::await(uint64_t ticket, int64_t until_ns) {
  if (ticket == 0) return true;
  std::unique_lock lock(mutex_);
  const auto has_started = [&] { return last_started_ >= ticket; };
  if (until_ns == 0) return has_started();
  if (until_ns != kNever) return changed_.wait_for(lock, std::chrono::nanoseconds(until_ns - now_ns()), has_started);
  changed_.wait(lock, has_started);
  return true;
}

void Lane::rush() {
  Locked locked(mutex_);
  for (;;) {
    changed_.wait(locked.lock, [&] { return holding_ == Holding::gates || starting_ == 0; });
    const Place place = oldest_held([](const Stream&, Job&) { return true; });
    if (!place.stream) break;
    start(locked, place);
  }
  bell_.ring();
}

// At exit. The program's destructors may yet wait for its work, and the vendor's library is about to go.
void Lane::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopped_ = true;
  }
  rush();
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, std::chrono::seconds(1), [&] { return !serving_; });
}

}  // namespace keel::shim
