#include "comm/request.h"

#include "comm/endpoint.h"
#include "sched/waiting.h"

namespace keel::comm {

Request::Request(Role given, Endpoint& endpoint, std::span<const Piece> memory)
    : RequestEvent(given),
      keel_transfer{},
      pieces(memory),
      endpoint_(endpoint),
      address_(endpoint.address()),
      timer_(given, pieces.bytes()) {}

Request::~Request() = default;

bool Request::await(Deadline deadline) {
  // Most waits are over within a few polls, and need no more than this.
  if (Request::poller() && deadline.ns() != 0 && endpoint_->poll_until(completion_)) return true;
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

std::optional<Envelope> Request::envelope() const noexcept {
  if (!completion_.ended() || (completion_.error && completion_.error->status() != KEEL_TOO_SMALL)) return std::nullopt;
  return Envelope{tag, bytes};
}

}  // namespace keel::comm
