#include "comm/request.h"

#include "comm/endpoint.h"
#include "profile/recorder.h"
#include "sched/waiting.h"

namespace keel::comm {

Request::Request(Role given, Endpoint& endpoint, std::span<const Piece> memory)
    : keel_transfer{},
      role(given),
      pieces(memory),
      endpoint_(endpoint),
      timing_(link_timing(given)),
      started_ns_(now_ns()) {}

Request::~Request() = default;

bool Request::await(Deadline deadline) {
  Event* const self = this;
  return await_any({&self, 1}, deadline);
}

void Request::cancel() noexcept {
  if (!completion_.ended()) endpoint_->cancel(*this);
}

// Making a link takes several steps on two endpoints, which the progress thread sees through.
Poller* Request::poller() const noexcept {
  return role == Role::connect || role == Role::accept ? nullptr : endpoint_.get();
}

void Request::cover(int64_t message_bytes) noexcept {
  pieces.trim(message_bytes);
  spans = pieces.spans().data();
  span_count = pieces.spans().size();
  bytes = message_bytes;
}

void Request::end() noexcept {
  if (role == Role::receive && !completion_.error) pieces.unpack();
  pieces.let_go();
  const int64_t now = now_ns();
  const keel_status status = completion_.error ? completion_.error->status() : KEEL_OK;
  if (status != KEEL_CANCELLED) timing_.add(now - started_ns_, status != KEEL_OK);
  if (tracing(kMessages)) {
    record({.kind = RecordKind::message,
            .flags = status != KEEL_OK ? kFailed : uint8_t{0},
            .start_ns = started_ns_,
            .body = {.end_ns = now, .number = tag, .bytes = status == KEEL_OK ? bytes : 0},
            .name = link_call_name(role),
            .detail = endpoint_->address()});
  }
  completion_.end();
}

}  // namespace keel::comm
