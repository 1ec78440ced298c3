#include "stream.h"

#include <algorithm>
#include <thread>

namespace keel::ascend {

struct Batch {
  explicit Batch(Stream& owner) noexcept : stream(owner) {}

  void note_failure() noexcept {
    if (!failure) failure = current_error();
  }

  Stream& stream;
  std::optional<aclrtStream> lane;  // None until it has work, and once it has been reached.
  bool open = true;
  std::optional<Event> start;  // If it is timed.
  std::optional<Event> end;    // Likewise, and in an adopted stream.
  int64_t launched_ns = services->now_ns();
  std::optional<int64_t> elapsed_ns;
  std::optional<Error> failure;
  std::vector<std::shared_ptr<const void>> kept;
  std::vector<std::function<void()>> steps;
  std::function<void()> check;
  std::optional<Deadline> last_chance;  // Once that has thrown.
  int32_t failed_waits = 0;             // In a row, that could not get onto the device.
};

namespace {

// When one of CANN's own timeouts runs out, it logs an error, leaves a message for the next failure to pick up, and
// tries to take a snapshot. So a wait that may run out asks instead. False if the deadline comes first.
template <class Question>
bool poll_until(Deadline deadline, const Question& is_done) {
  constexpr int64_t kSpinNs = 50'000;
  constexpr int64_t kLongestNapNs = 1'000'000;
  const int64_t start_ns = now_ns();
  while (!is_done()) {
    if (deadline.passed()) return false;
    const int64_t waited_ns = now_ns() - start_ns;
    if (waited_ns < kSpinNs) continue;
    std::this_thread::sleep_for(
        std::chrono::nanoseconds(std::min({waited_ns / 8, kLongestNapNs, deadline.remaining()})));
  }
  return true;
}

bool is_idle(aclrtStream stream) {
  aclrtStreamStatus status = ACL_STREAM_STATUS_NOT_READY;
  acl().aclrtStreamQuery(stream, &status);
  return status == ACL_STREAM_STATUS_COMPLETE;
}

bool has_happened(const Event& event) {
  aclrtEventRecordedStatus status = ACL_EVENT_RECORDED_STATUS_NOT_READY;
  acl().aclrtQueryEventStatus(event.native(), &status);
  return status == ACL_EVENT_RECORDED_STATUS_COMPLETE;
}

// Its owner may add work just after it was seen idle, so this wait alone has a timeout, the shortest that CANN takes.
bool synchronize_adopted(aclrtStream stream, Deadline deadline) {
  if (!deadline.finite()) return synchronize_lane(stream, deadline);
  if (!poll_until(deadline, [&] { return is_idle(stream); })) return false;
  const aclError status = acl().aclrtSynchronizeStreamWithTimeout.unchecked(stream, 1);
  if (status != ACL_ERROR_RT_STREAM_SYNC_TIMEOUT) acl().aclrtSynchronizeStreamWithTimeout.check(status);
  return true;
}

// It reports no faults.
bool synchronize_event(const Event& event, Deadline deadline) {
  if (deadline.finite()) return poll_until(deadline, [&] { return has_happened(event); });
  acl().aclrtSynchronizeEventWithTimeout(event.native(), -1);
  return true;
}

void mark_end(Batch& batch) {
  if (!batch.end) batch.end.emplace(batch.start ? ACL_EVENT_TIME_LINE : ACL_EVENT_CAPTURE_STREAM_PROGRESS);
  try {
    acl().aclrtRecordEvent(batch.end->native(), batch.lane.value());
  } catch (...) {
    batch.end.reset();  // It would read as having happened.
    throw;
  }
}

}  // namespace

bool synchronize_lane(aclrtStream lane, Deadline deadline) {
  if (deadline.finite() && !poll_until(deadline, [&] { return is_idle(lane); })) return false;
  acl().aclrtSynchronizeStreamWithTimeout(lane, -1);
  return true;
}

Stream::Stream(Device& device, std::optional<aclrtStream> adopted) : device_(device), adopted_(adopted) {
  if (!adopted) return;
  try {
    is_idle(*adopted);  // The ACL shim also learns from this that a default stream is adopted.
  } catch (const Error& error) {
    refuse("stream: expected one of the default context of ascend:{}: {}", device.index(), error.what());
  }
}

Stream::~Stream() {
  for (const auto& batch : batches_) {  // Those that could not be waited for are left.
    if (reach(*batch, Deadline::never())) finish(*batch);
  }
  operator_state.reset();
}

Batch& Stream::open_batch() {
  if (batches_.empty() || !batches_.back()->open) batches_.push_back(std::make_unique<Batch>(*this));
  return *batches_.back();
}

aclrtStream Stream::native() {
  Batch& batch = open_batch();
  if (batch.lane) return *batch.lane;
  const auto before =
      std::find_if(batches_.rbegin(), batches_.rend(), [](const auto& other) { return other->lane.has_value(); });
  aclrtStream lane = adopted_ ? *adopted_ : device_.lanes().take();
  try {
    if (!adopted_ && before != batches_.rend()) {
      if (!handover_) handover_.emplace(ACL_EVENT_SYNC);
      acl().aclrtRecordEvent(handover_->native(), (*before)->lane.value());
      acl().aclrtStreamWaitEvent(lane, handover_->native());
    }
  } catch (...) {
    device_.lanes().give_back(lane, false);
    throw;
  }
  batch.lane = lane;
  if (device_.timed.load(std::memory_order_relaxed)) {
    const auto mark_start = [&] { acl().aclrtRecordEvent(batch.start.emplace(ACL_EVENT_TIME_LINE).native(), lane); };
    if (guard(mark_start) != KEEL_OK) batch.start.reset();
  }
  return lane;
}

void Stream::keep(std::shared_ptr<const void> object) { open_batch().kept.push_back(std::move(object)); }

std::byte* Stream::borrow(Pool& pool, int64_t bytes) {
  const std::shared_ptr<std::byte> memory = pool.lend(bytes);
  keep(memory);
  return memory.get();
}

void Stream::watch(std::function<void()> check) { open_batch().check = std::move(check); }

void Stream::then(std::function<void()> step) { open_batch().steps.push_back(std::move(step)); }

// A peer that has done its part may end before this side's work does, so a failed check is given a moment.
bool Stream::reach_watched(Batch& batch, Deadline deadline) {
  constexpr int64_t kCheckNs = 50'000'000;
  constexpr int64_t kGraceNs = 250'000'000;
  while (batch.check) {
    if (synchronize_lane(batch.lane.value(), Deadline::at(std::min(deadline.ns(), now_ns() + kCheckNs)))) return true;
    try {
      batch.check();
    } catch (...) {
      if (!batch.last_chance) batch.last_chance = Deadline::after(kGraceNs);
      if (batch.last_chance->passed()) abort_from(batch);
    }
    if (deadline.passed()) return false;
  }
  return synchronize_lane(batch.lane.value(), deadline);
}

// For a catch block. Later lanes go too, since they wait for an event that will now never come.
void Stream::abort_from(Batch& batch) noexcept {
  const auto first = std::ranges::find(batches_, &batch, &std::unique_ptr<Batch>::get);
  for (auto later = batches_.end(); later != first;) {
    Batch& stopped = **--later;
    stopped.note_failure();
    stopped.check = nullptr;
    if (stopped.lane && acl().aclrtStreamAbort) acl().aclrtStreamAbort.unchecked(*stopped.lane);
  }
}

bool Stream::reach(Batch& batch, Deadline deadline) {
  if (!batch.lane) return true;
  aclrtStream lane = *batch.lane;
  for (;;) {
    try {
      if (!adopted_) return reach_watched(batch, deadline);
      if (!batch.end) return synchronize_adopted(lane, deadline);
      if (!synchronize_event(*batch.end, deadline)) return false;
      // Waiting for the stream would be waiting for its owner's later work too, so faults are heard only if it is idle.
      synchronize_adopted(lane, Deadline::after(0));
      return true;
    } catch (...) {
      batch.note_failure();
    }
    // A wait can fail while the work goes on, and Keel is about to free that work's memory.
    bool stopped = true;
    guard([&] { stopped = adopted_ && batch.end ? has_happened(*batch.end) : is_idle(lane); });
    if (stopped || deadline.passed()) return stopped;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

bool Stream::settle(int64_t timeout_ns) {
  const Deadline deadline = Deadline::after(timeout_ns);
  if (adopted_) {
    (void)native();
    mark_end(open_batch());
  }
  for (const auto& batch : batches_) {
    if (!reach(*batch, deadline)) return false;
    if (batch->failure) throw Error(*batch->failure);
  }
  return true;
}

Batch* Stream::fence() {
  Batch& batch = open_batch();
  if (adopted_) {
    try {
      device_.run([&] {
        (void)native();
        mark_end(batch);
      });
    } catch (...) {
      batch.note_failure();  // With no event, it is reached once the whole stream is idle.
    }
  } else if (batch.start && guard([&] { device_.run([&] { mark_end(batch); }); }) != KEEL_OK) {
    services->log(KEEL_LOG_WARNING, last_error());
  }
  batch.open = false;
  return &batch;
}

void Stream::finish(Batch& batch) noexcept {
  try {
    for (const auto& step : batch.steps) {
      if (!batch.failure) step();
    }
  } catch (...) {
    batch.note_failure();
  }
  float milliseconds = 0;
  if (batch.start && batch.end &&
      acl().aclrtEventElapsedTime.unchecked(&milliseconds, batch.start->native(), batch.end->native()) == ACL_SUCCESS) {
    batch.elapsed_ns = static_cast<int64_t>(milliseconds * 1e6);
  }
  batch.steps.clear();
  batch.kept.clear();
  batch.start.reset();
  batch.end.reset();
  if (batch.lane && !adopted_) device_.lanes().give_back(*batch.lane, batch.failure.has_value());
  batch.lane.reset();
}

// A wait that cannot get onto the device has not seen the work end, so it tries again. If the context goes on refusing,
// the device is lost, and nothing else can be launched on that work's memory either.
bool Stream::wait(Batch& batch, int64_t timeout_ns) {
  constexpr int32_t kMostFailedWaits = 250;
  Stream& stream = batch.stream;
  const Deadline deadline = Deadline::after(timeout_ns);
  bool reached = !batch.lane && batch.kept.empty() && batch.steps.empty();
  const auto attempt = [&] {
    batch.failed_waits = 0;
    reached = stream.reach(batch, deadline);
    if (reached) stream.finish(batch);
  };
  while (!reached) {
    try {
      stream.device_.run(std::cref(attempt));  // A reference takes no memory.
      break;
    } catch (...) {
      if (++batch.failed_waits >= kMostFailedWaits) throw;
      if (current_error().status() == KEEL_OUT_OF_MEMORY) stream.device_.take_this_thread();
    }
    if (deadline.passed()) break;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  if (reached && batch.failure) throw Error(*batch.failure);
  return reached;
}

// The device gives only a length of time. It began when it was launched, or when the batch before it ended.
void Stream::report_time(Batch& batch, keel_time_fn report, void* sink) {
  if (!batch.elapsed_ns) return;
  int64_t& last_end_ns = batch.stream.last_end_ns_;
  const int64_t start_ns = std::max(batch.launched_ns, last_end_ns);
  last_end_ns = std::min(start_ns + *batch.elapsed_ns, services->now_ns());
  report(sink, KEEL_WHOLE_LAUNCH, start_ns, last_end_ns, 1);
}

// One that could not be waited for stays until the stream goes, and keeps what its work may be using.
void Stream::destroy(Batch& batch) noexcept {
  batch.steps.clear();
  batch.check = nullptr;
  batch.failure.reset();
  if (batch.lane) return;
  std::erase_if(batch.stream.batches_, [&](const auto& other) { return other.get() == &batch; });
}

}  // namespace keel::ascend
