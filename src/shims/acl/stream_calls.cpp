// Streams and events. CANN cannot see what is held, so each wait or query covers that first.
#include <algorithm>

#include "shims/acl/handlers.h"

namespace keel::shim::acl {
namespace {

constexpr int64_t kMillisecondNs = 1'000'000;

// A call's wait, which is spent first on what is held and then in CANN.
class Wait {
 public:
  explicit Wait(const Call& call) : call_(call) {}
  // -1 is for ever. CANN refuses anything else that is not positive, at once.
  Wait(const Call& call, size_t position, int32_t milliseconds)
      : call_(call),
        position_(position),
        is_valid_(milliseconds > 0 || milliseconds == -1),
        until_ns_(milliseconds > 0 ? now_ns() + milliseconds * kMillisecondNs : kNever) {}

  [[nodiscard]] bool outlasts(Lane& lane, uint64_t ticket) const { return !is_valid_ || lane.await(ticket, until_ns_); }

  aclError go_on() {
    if (until_ns_ != kNever) {
      call_.words[position_] = std::max<int64_t>((until_ns_ - now_ns() + kMillisecondNs - 1) / kMillisecondNs, 1);
    }
    return call_.make();
  }

 private:
  Call call_;
  size_t position_ = 0;
  bool is_valid_ = true;
  int64_t until_ns_ = kNever;
};

// The last record of each event, whether or not it was held.
Uses& records() {
  static auto* const all = new Uses;
  return *all;
}

// For a call that shows the streams' work to be over. Each error of a held call is given once.
aclError or_late_error(aclError status, const std::vector<StreamRef>& streams) {
  for (const StreamRef& stream : streams) {
    if (status == ACL_SUCCESS && stream) status = stream->late_error.exchange(ACL_SUCCESS);
  }
  return status;
}

aclError synchronize(Wait wait, const std::vector<StreamRef>& streams) {
  for (const StreamRef& stream : streams) {
    if (!wait.outlasts(stream->lane, stream->lane.ticket(stream.get()))) return ACL_ERROR_RT_STREAM_SYNC_TIMEOUT;
  }
  return or_late_error(wait.go_on(), streams);
}

std::vector<StreamRef> streams_of_device() {
  const StreamRef own = find_stream(nullptr);
  std::vector<StreamRef> streams = all_streams();
  std::erase_if(streams, [&](const StreamRef& stream) { return !own || stream->device != own->device; });
  return streams;
}

// A handle that the shim never saw created may be another name for a default stream.
std::vector<StreamRef> streams_meant_by(aclrtStream native) {
  if (StreamRef stream = find_stream(native)) return {std::move(stream)};
  std::vector<StreamRef> streams = all_streams();
  std::erase_if(streams, [](const StreamRef& stream) { return stream->native != nullptr; });
  return streams;
}

aclError synchronize(Wait wait, aclrtEvent event) {
  const Held record = records().of(event);
  if (record.stream && !wait.outlasts(record.stream->lane, record.ticket)) return ACL_ERROR_RT_EVENT_SYNC_TIMEOUT;
  return or_late_error(wait.go_on(), {record.stream});
}

Outcome use_event(const Call& call, aclrtEvent event, const StreamRef& stream) {
  if (!event) return {call.make()};
  if (!stream) return {static_cast<aclError>(pass_in_order(call))};
  await_other_lanes(event, stream);
  Outcome outcome = keep_order(call, stream);
  uses().note(event, outcome.held);
  return outcome;
}

}  // namespace

aclError create_stream(const Call& call, aclrtStream* stream) {
  const aclError status = call.make();
  if (status == ACL_SUCCESS) add_stream(*stream);
  return status;
}

// The tasks of such a stream are kept for a model, or issued by the device, so an event among them would never come.
aclError create_stream_with(const Call& call, aclrtStream* stream, uint32_t /*priority*/, uint32_t flags) {
  constexpr uint32_t kRunsLater = ACL_STREAM_PERSISTENT | ACL_STREAM_CPU_SCHEDULE | ACL_STREAM_DEVICE_USE_ONLY;
  return flags & kRunsLater ? call.make() : create_stream(call, stream);
}

aclError destroy_stream(const Call& call, aclrtStream stream) {
  const StreamRef known = stream ? find_stream(stream) : nullptr;
  if (!known) return call.make();
  known->lane.await(known->lane.ticket(known.get()));
  known->marks->clear();
  const aclError status = call.make();
  if (status == ACL_SUCCESS) remove_stream(known);
  return or_late_error(status, {known});
}

aclError tear_down(const Call& call) {
  await_held();
  for (const StreamRef& stream : all_streams()) stream->marks->clear();
  return call.make();
}

aclError finalize(const Call& call) { return or_late_error(tear_down(call), all_streams()); }

aclError begin_capture(const Call& call) {
  count_captures(1);
  const aclError status = tear_down(call);  // Nor may an event be queried during one.
  if (status != ACL_SUCCESS) count_captures(-1);
  return status;
}

aclError end_capture(const Call& call) {
  const aclError status = call.make();
  if (status == ACL_SUCCESS) count_captures(-1);
  return status;
}

aclError query_stream(const Call& call, aclrtStream stream, aclrtStreamStatus* status) {
  const std::vector<StreamRef> meant = streams_meant_by(stream);
  const bool holds =
      std::ranges::any_of(meant, [](const StreamRef& known) { return known->lane.ticket(known.get()) != 0; });
  const aclError error = call.make();
  if (error != ACL_SUCCESS) return error;
  if (holds) *status = ACL_STREAM_STATUS_NOT_READY;
  return *status == ACL_STREAM_STATUS_COMPLETE ? or_late_error(error, meant) : error;
}

aclError synchronize_stream(const Call& call, aclrtStream stream) {
  return synchronize(Wait(call), streams_meant_by(stream));
}

aclError synchronize_stream_within(const Call& call, aclrtStream stream, int32_t milliseconds) {
  return synchronize(Wait(call, 1, milliseconds), streams_meant_by(stream));
}

aclError synchronize_device(const Call& call) { return synchronize(Wait(call), streams_of_device()); }

aclError synchronize_device_within(const Call& call, int32_t milliseconds) {
  return synchronize(Wait(call, 0, milliseconds), streams_of_device());
}

aclError record_event(const Call& call, aclrtEvent event, aclrtStream stream) {
  const Outcome outcome = use_event(call, event, stream_to_schedule(stream));
  if (outcome.status != ACL_SUCCESS) return outcome.status;
  if (const StreamRef known = find_stream(stream)) {
    records().note(event, {known, outcome.held.ticket});
  } else {
    records().forget(event);
  }
  return outcome.status;
}

aclError wait_for_event(const Call& call, aclrtStream stream, aclrtEvent event) {
  const StreamRef known = stream_to_schedule(stream);
  if (known && has_unscheduled_work()) known->may_wait_outside = true;
  return use_event(call, event, known).status;
}

aclError query_event(const Call& call, aclrtEvent event, aclrtEventRecordedStatus* status) {
  const Held record = records().of(event);
  if (status && record.is_pending()) {
    *status = ACL_EVENT_RECORDED_STATUS_NOT_READY;
    return ACL_SUCCESS;
  }
  const aclError error = call.make();
  const bool is_over = error == ACL_SUCCESS && status && *status == ACL_EVENT_RECORDED_STATUS_COMPLETE;
  return is_over ? or_late_error(error, {record.stream}) : error;
}

aclError synchronize_event(const Call& call, aclrtEvent event) { return synchronize(Wait(call), event); }

aclError synchronize_event_within(const Call& call, aclrtEvent event, int32_t milliseconds) {
  return synchronize(Wait(call, 1, milliseconds), event);
}

aclError destroy_event(const Call& call, aclrtEvent event) {
  records().forget(event);
  return destroy_after_use(call, event, true);
}

}  // namespace keel::shim::acl
