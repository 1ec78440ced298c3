#include <keel/link.h>

#include "comm/copies.h"
#include "comm/link.h"

namespace keel::comm {
namespace {

// A search that gets no further than this needs no index.
constexpr int kShortSearch = 32;

Error too_small(int64_t room, int64_t bytes) noexcept {
  return make_error(KEEL_TOO_SMALL,
                    "pieces: expected room for the message's {} bytes, got {}; it can still be received", bytes, room);
}

}  // namespace

void Message::check_receivable(int64_t room) const {
  if (received_) fail(KEEL_INVALID_STATE, "message: it has been received already");
  if (room < bytes_) throw too_small(room, bytes_);
}

inline Request* Link::find_posted(uint64_t tag) {
  Request* request = posted_.first();
  for (int passed = 0; passed < kShortSearch; ++passed, request = RequestList::after(*request)) {
    if (!request || request->matches(tag)) return request;
  }
  Request* fresh = nullptr;
  for (request = posted_.last(); request && !request->by_tag.is_linked(); request = RequestList::before(*request)) {
    fresh = request;
  }
  for (; fresh; fresh = RequestList::after(*fresh)) {
    posted_by_tag_.add(fresh->by_tag, fresh, fresh->tag, fresh->tag_mask == KEEL_TAG_EXACT);
  }
  return posted_by_tag_.find(tag, nullptr, [&](const Request& waiting) { return waiting.matches(tag); });
}

inline Arrivals::iterator Link::find_arrival(const Request& request) {
  const auto matches = [&](const Arrival& waiting) { return !waiting.message && request.matches(waiting.tag); };
  if (arrivals_.size() <= kShortSearch || request.tag_mask != KEEL_TAG_EXACT || matches(arrivals_.front())) {
    return std::ranges::find_if(arrivals_, matches);
  }
  auto fresh = arrivals_.end();
  while (fresh != arrivals_.begin() && !std::prev(fresh)->by_tag.is_linked()) --fresh;
  for (; fresh != arrivals_.end(); ++fresh) arrivals_by_tag_.add(fresh->by_tag, fresh, fresh->tag, true);
  return arrivals_by_tag_.find(request.tag, arrivals_.end(), matches);
}

void Link::post(Request& request) {
  const Turn turn(*this);
  const auto arrival = find_arrival(request);
  if (arrival == arrivals_.end() && receive_refusal_) throw Error(*receive_refusal_);
  admit(request, posted_);
  if (arrival == arrivals_.end()) return;
  try {
    give(request, arrival);
  } catch (...) {
    finish(request, current_error());
  }
}

void Link::receive(Message& message, Request& request) {
  const Turn turn(*this);
  message.check_receivable(request.pieces.bytes());
  if (message.lost_) throw Error(*receive_refusal_);
  admit(request, posted_);
  message.received_ = true;
  give(request, message.arrival_);
}

void Link::put_back(Message& message) noexcept {
  if (message.received_) return;
  const Turn turn(*this);
  if (message.lost_) return;
  message.arrival_->message = nullptr;
  try {
    offer_to_posted(message.arrival_);
  } catch (...) {
    break_down(current_error());
  }
}

int32_t Link::on_arrival(const keel_envelope& envelope, int64_t bytes, const void* data, void* offer) noexcept {
  if (fault_) return 0;
  try {
    const Signal signal{envelope.control};
    if (signal == Signal::message && greeted_) {
      take_in(envelope.tag, bytes, data, offer);
      return posted_.empty() ? 0 : 1;
    }
    if (bytes != 0 || offer || greeted_ == (signal == Signal::hello)) {
      fail(KEEL_PROTOCOL_ERROR, "the peer does not speak this version of Keel's protocol");
    }
    greeted_ ? hear(signal, envelope.tag) : hear_hello(envelope.tag);
    return 1;
  } catch (...) {
    fault_ = current_error();
    return 0;
  }
}

inline void Link::take_in(uint64_t tag, int64_t bytes, const void* data, void* offer) {
  if (bytes < 0 || bytes > (offer ? KEEL_MAX_MESSAGE_BYTES : peers_.eager_bytes)) {
    fail(KEEL_PROTOCOL_ERROR, "the peer sent a message of an impossible size, {}", bytes);
  }
  window_used_ += peers_.cost(bytes);
  if (window_used_ > own_.window_bytes || heard_end_) fail(KEEL_PROTOCOL_ERROR, "the peer sent more than it may");
  const uint64_t number = next_arrival_++;
  if (closed_) {
    if (offer) unwanted_.emplace_back(number, Envelope{tag, bytes}, offer);
    return free_window(bytes);
  }

  // The usual case needs no Arrival, and so no second copy.
  while (Request* const request = find_posted(tag)) {
    if (request->role == Request::Role::probe) break;
    if (fits(*request, tag, bytes)) return fill(*request, number, data, offer);
  }
  std::unique_ptr<std::byte[]> copy;
  if (!offer && bytes > 0) {
    copy = std::make_unique_for_overwrite<std::byte[]>(bytes);
    std::memcpy(copy.get(), data, bytes);
  }
  offer_to_posted(arrivals_.emplace(arrivals_.end(), number, Envelope{tag, bytes}, offer, std::move(copy)));
}

void Link::offer_to_posted(Arrivals::iterator arrival) {
  while (Request* const request = find_posted(arrival->tag)) {
    if (request->role == Request::Role::probe || fits(*request, arrival->tag, arrival->bytes)) {
      return give(*request, arrival);
    }
  }
}

inline bool Link::fits(Request& request, uint64_t tag, int64_t bytes) noexcept {
  request.tag = tag;
  request.bytes = bytes;
  if (bytes <= request.pieces.bytes()) return true;
  finish(request, too_small(request.pieces.bytes(), bytes));
  return false;
}

// Only a probe can fail, and then nothing has changed.
void Link::give(Request& request, Arrivals::iterator arrival) {
  if (request.role == Request::Role::probe) {
    Ref<Message> message = make<Message>(*this, arrival);
    arrival->message = message.get();
    request.result = std::move(message);
    request.tag = arrival->tag;
    request.bytes = arrival->bytes;
    finish(request);
  } else if (fits(request, arrival->tag, arrival->bytes)) {
    fill(request, arrival->number, arrival->data.get(), arrival->offer);
    arrivals_.erase(arrival);
  }
}

inline void Link::fill(Request& request, uint64_t number, const void* data, void* offer) noexcept {
  request.cover(request.bytes);
  free_window(request.bytes);
  if (offer) {
    request.number = number;
    request.offer = offer;
    matched_.push(request);
    has_chores_ = true;
  } else if (request.pieces.on_device()) [[unlikely]] {
    try {
      request.pieces.set_aside(static_cast<const std::byte*>(data));
    } catch (...) {
      request.completion().error = current_error();
    }
    on_finish(request);
  } else {
    SpanCursor cursor(request);
    scatter(cursor, data, request.bytes);
    on_finish(request);
  }
}

inline void Link::free_window(int64_t bytes) noexcept {
  window_freed_ += peers_.cost(bytes);
  has_chores_ |= closed_ || window_freed_ >= own_.window_bytes / 4;
}

void Link::fetch_matched() {
  while (Request* const request = matched_.first()) {
    fetching_.push(*request);
    regions_.use(*request);
    int32_t done = 0;
    check_transport(table().fetch(native_, request->offer, request, &done));
    if (done) on_finish(*request);
  }
}

void Link::on_finish(Request& request) noexcept {
  if (!request.regions.empty()) regions_.release(request);
  has_chores_ |= closed_ || heard_end_ || regions_.has_unused();
  if (request.role == Request::Role::send) return finish_send(request);
  ++received_messages_;
  received_bytes_ += request.bytes;
  finish(request);
}

void Link::hear_withdraw(uint64_t number) {
  const auto arrival = std::ranges::find(arrivals_, number, &Arrival::number);
  if (arrival == arrivals_.end() || !arrival->offer || arrival->message) return;
  free_window(arrival->bytes);
  arrival->by_tag.leave();
  unwanted_.splice(unwanted_.end(), arrivals_, arrival);
}

void Link::stop_receiving(const Error& refusal) noexcept {
  if (std::exchange(closed_, true)) return;
  has_chores_ = true;
  send_refusal_ = receive_refusal_ = refusal;
  finish_all(posted_, *receive_refusal_);
  for (auto next = arrivals_.begin(); next != arrivals_.end();) {
    const auto arrival = next++;
    if (arrival->message) std::exchange(arrival->message, nullptr)->lost_ = true;
    if (arrival->offer && attachment_) {
      unwanted_.splice(unwanted_.end(), arrivals_, arrival);
    } else {
      arrivals_.erase(arrival);
    }
  }
}

// What follows a message that is lost goes too, so that nothing is received with a gap before it.
void Link::forget_offers() noexcept {
  unwanted_.clear();
  uint64_t first_lost = UINT64_MAX;
  for (const RequestList* list : {&matched_, &fetching_}) {
    for (const Request* request = list->first(); request; request = RequestList::after(*request)) {
      first_lost = std::min(first_lost, request->number);
    }
  }
  const auto first = std::ranges::find_if(
      arrivals_, [&](const Arrival& arrival) { return arrival.offer || arrival.number > first_lost; });
  for (auto arrival = first; arrival != arrivals_.end(); ++arrival) {
    if (arrival->message) arrival->message->lost_ = true;
  }
  arrivals_.erase(first, arrivals_.end());
}

}  // namespace keel::comm
