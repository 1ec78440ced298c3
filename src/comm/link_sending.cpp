#include "base/callback.h"
#include "comm/link.h"

namespace keel::comm {

void Link::send(Request& request) {
  request.pieces.pack();
  request.cover(request.pieces.bytes());
  const Turn turn(*this);
  if (send_refusal_) throw Error(*send_refusal_);
  admit(request, held_);
  attend();
  try {
    transmit_held();
  } catch (...) {
    break_down(current_error());
  }
}

void Link::transmit_held() {
  while (!held_.empty() && credit_ >= own_.cost(held_.first()->bytes)) transmit(*held_.first());
}

void Link::transmit(Request& request) {
  credit_ -= own_.cost(request.bytes);
  request.number = next_sent_++;
  sending_.push(request);
  regions_.use(request);
  const keel_envelope envelope{request.tag, static_cast<uint64_t>(Signal::message)};
  int32_t done = 0;
  call_back([&] { return table().send(native_, &envelope, &request, &done); });
  if (done) on_finish(request);
}

void Link::finish_send(Request& request) noexcept {
  if (request.completion().error) return finish(request);  // Withdrawn.
  if (heard_stop_) {
    close_result_ = peer_closed_error();
    return finish(request, *close_result_);
  }
  ++sent_messages_;
  sent_bytes_ += request.bytes;
  finish(request);
}

void Link::hear_credit(uint64_t bytes) {
  if (bytes > static_cast<uint64_t>(peers_.window_bytes - credit_)) {
    fail(KEEL_PROTOCOL_ERROR, "the peer gave back more of its window than was in use");
  }
  credit_ += static_cast<int64_t>(bytes);
}

void Link::hear_withdrawn(uint64_t number) {
  for (Request* request = sending_.first(); request; request = RequestList::after(*request)) {
    if (request->number != number || !request->withdrawing) continue;
    request->completion().error = make_error(KEEL_CANCELLED, "the send was cancelled");
    return;
  }
  fail(KEEL_PROTOCOL_ERROR, "the peer dropped a message that was not withdrawn");
}

void Link::hear_stop() {
  heard_stop_ = true;
  if (!send_refusal_) send_refusal_ = peer_closed_error();
  while (!held_.empty()) finish_send(*held_.first());
}

}  // namespace keel::comm
