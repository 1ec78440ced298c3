#include "shims/acl/launch.h"

#include <cstdio>
#include <optional>
#include <thread>

namespace keel::shim::acl {
namespace {

// While a launch waits behind a collective, its peers may be kept from their devices by programs that wait for this
// one.
constexpr int64_t kPatienceBehindOthersNs = 20'000'000;

std::atomic<bool> unscheduled_work{false};

// A caller waits, and the lane lends it a moment in which to make its own call.
struct Handover {
  const std::thread::id caller = std::this_thread::get_id();
  Bell may_call;
  Bell has_called;
};

class Launch final : public Job {
 public:
  explicit Launch(AclStream& stream) : stream_(stream), marks_(stream.marks) {}
  ~Launch() override { marks_->give_back(mark_); }

  aclError make(const Call& call) {
    const aclError status = call.make();
    if (status == ACL_SUCCESS) mark_ = marks_->record(stream_.native);
    return status;
  }

  void start() noexcept override {
    if (handover && handover->caller != std::this_thread::get_id()) {
      handover->may_call.ring();
      return handover->has_called.await();
    }
    const InContext borrowed(stream_.context);
    const bool was_in_call = std::exchange(in_call, true);
    aclError none = ACL_SUCCESS;
    if (const aclError status = deferred(); status != ACL_SUCCESS) {
      // The program may end without another call on this stream through which to hear of it.
      if (stream_.late_error.compare_exchange_strong(none, status)) {
        std::fprintf(stderr, "keel: an ACL call that was held on ascend:%d failed with %d\n", stream_.device, status);
      }
    } else if (is_work && !handover) {
      mark_ = marks_->record(stream_.native);
    }
    in_call = was_in_call;
  }

  bool has_ended() noexcept override { return marks_->is_reached(mark_); }

  Deferred deferred;
  std::shared_ptr<Handover> handover;

 private:
  AclStream& stream_;
  const std::shared_ptr<Marks> marks_;
  Marks::Mark mark_;
};

aclError wait_for_turn(const Call& call, const StreamRef& stream, std::unique_ptr<Launch> job) {
  const auto handover = job->handover = std::make_shared<Handover>();
  Launch& own = *job;  // It lasts until its start has returned.
  std::optional<aclError> status;
  // A lane that has stopped starts it here and now.
  own.deferred = [&] { return status = own.make(call), ACL_SUCCESS; };
  stream->lane.hold(stream, std::move(job));
  if (status) return *status;
  handover->may_call.await();
  status = own.make(call);
  handover->has_called.ring();
  return *status;
}

}  // namespace

Outcome launch(const Call& call, aclrtStream native, uint64_t kind, const std::function<Deferred()>& defer) {
  const StreamRef stream = stream_to_schedule(native);
  if (!stream) return {static_cast<aclError>(pass_in_order(call))};
  auto job = std::make_unique<Launch>(*stream);
  job->kind = mixed(reinterpret_cast<Word>(call.real), kind);
  if (stream->may_wait_outside.exchange(false)) job->patience_ns = kPatienceBehindOthersNs;

  if (stream->lane.admit(*stream, *job) == Lane::Entry::now) {
    const aclError status = job->make(call);
    stream->lane.launched(stream, std::move(job));
    return {status};
  }
  if (defer) job->deferred = defer();
  if (!job->deferred) return {wait_for_turn(call, stream, std::move(job))};
  return {.held = {stream, stream->lane.hold(stream, std::move(job))}};
}

Outcome keep_order(const Call& call, const StreamRef& stream, bool has_status) {
  const auto make = [call, has_status] {
    const aclError status = call.make();
    return has_status ? status : ACL_SUCCESS;
  };
  if (!stream->lane.holds_anything()) return {make()};
  auto job = std::make_unique<Launch>(*stream);
  job->is_work = false;
  job->deferred = make;
  return {.held = {stream, stream->lane.hold(stream, std::move(job))}};
}

Word pass_after_held(const Call& call) {
  await_held();
  return call.forward();
}

Word pass_in_order(const Call& call) {
  await_held();
  for (const StreamRef& stream : streams_among(call.words)) stream->may_wait_outside = unscheduled_work = true;
  return call.forward();
}

bool has_unscheduled_work() noexcept { return unscheduled_work; }

void Uses::note(const void* object, const Held& held) {
  if (!object || !held.stream) return;
  const std::lock_guard lock(mutex_);
  by_object_[object] = held;
}

Held Uses::of(const void* object) {
  const std::lock_guard lock(mutex_);
  const auto found = by_object_.find(object);
  return found == by_object_.end() ? Held{} : found->second;
}

Held Uses::forget(const void* object) {
  const std::lock_guard lock(mutex_);
  auto entry = by_object_.extract(object);
  return entry ? std::move(entry.mapped()) : Held{};
}

Uses& uses() {
  static auto* const all = new Uses;
  return *all;
}

void await_other_lanes(const void* object, const StreamRef& stream) {
  const Held last = uses().of(object);
  if (last.stream && &last.stream->lane != &stream->lane) last.await();
}

aclError destroy_after_use(const Call& call, const void* object, bool has_status) {
  const Held last = uses().forget(object);
  return last.is_pending() ? keep_order(call, last.stream, has_status).status : call.make();
}

}  // namespace keel::shim::acl
