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

Ref<SentEvent> Link::send_now(uint64_t tag, const void* data, int64_t bytes) {
  if (bytes > own_.eager_bytes || !table().send_now) return {};
  CallTimer timer(LinkCall::send, bytes);
  const Turn turn(*this);
  if (send_refusal_ || !held_.empty() || credit_ < own_.cost(bytes)) return {};
  if (!next_sent_event_) next_sent_event_ = make<SentEvent>();
  const keel_envelope envelope{tag, static_cast<uint64_t>(Signal::message)};
  int32_t sent = 0;
  try {
    check_transport(table().send_now(native_, &envelope, data, bytes, &sent));
  } catch (...) {
    break_down(current_error());
  }
  attend();
  if (!sent) return {};
  credit_ -= own_.cost(bytes);
  ++next_sent_;
  ++sent_messages_;
  sent_bytes_ += bytes;
  timer.count();
  timer.end(KEEL_OK, tag, bytes, address());
  next_sent_event_->sent = {tag, bytes};
  return std::exchange(next_sent_event_, Ref<SentEvent>::adopt(new (std::nothrow) SentEvent));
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
  check_transport(table().send(native_, &envelope, &request, &done));
  if (done) on_finish(request);
}

void Link::finish_send(Request& request) noexcept {
  std::optional<Error>& error = request.completion().error;
  if (!error && request.number >= first_too_late_) error = close_result_ = peer_closed_error();
  if (!error) {
    ++sent_messages_;
    sent_bytes_ += request.bytes;
  }
  finish(request);
}

void Link::hear_credit(uint64_t bytes) {
  if (bytes > static_cast<uint64_t>(peers_.window_bytes - credit_)) {
    fail(KEEL_PROTOCOL_ERROR, "the peer gave back more of its window than was in use");
  }
  credit_ += static_cast<int64_t>(bytes);
}

void Link::hear_dropped(uint64_t number) {
  for (Request* request = sending_.first(); request; request = RequestList::after(*request)) {
    if (request->number != number) continue;
    if (!request->withdrawing) close_result_ = peer_closed_error();
    request->completion().error =
        request->withdrawing ? make_error(KEEL_CANCELLED, "the send was cancelled") : close_result_;
    return;
  }
  fail(KEEL_PROTOCOL_ERROR, "the peer dropped a message that was not on its way");
}

void Link::hear_stop(uint64_t arrived) {
  heard_stop_ = true;
  first_too_late_ = arrived;
  if (!send_refusal_) send_refusal_ = peer_closed_error();
  if (held_.empty()) return;
  close_result_ = peer_closed_error();
  finish_all(held_, *close_result_);
}

}  // namespace keel::comm
