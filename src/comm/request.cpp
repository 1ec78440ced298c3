#include "comm/request.h"

#include "comm/endpoint.h"
#include "sched/waiting.h"

namespace keel::comm {

Request::Request(Role given, Endpoint& endpoint, std::span<const Piece> memory)
    : keel_transfer{}, role(given), pieces(memory), endpoint_(endpoint) {}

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
  completion_.end();
}

}  // namespace keel::comm
