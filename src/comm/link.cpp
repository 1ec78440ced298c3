#include "comm/link.h"

#include "base/log.h"
#include "device/driver.h"

namespace keel::comm {
namespace {

constexpr int64_t kFirstRetryNs = 1'000'000;
constexpr int64_t kLongestRetryNs = 50'000'000;

}  // namespace

Link::Link(Route route, Deadline greeting_deadline, bool retries) noexcept
    : Endpoint(std::move(route)),
      keel_transport_sink{
          .size = sizeof(keel_transport_sink),
          .arrived = [](keel_transport_sink* sink, const keel_envelope* envelope, int64_t bytes, const void* data,
                        void* offer) { return static_cast<Link*>(sink)->on_arrival(*envelope, bytes, data, offer); },
          .finished =
              [](keel_transport_sink* sink, keel_transfer* transfer) {
                auto& link = *static_cast<Link*>(sink);
                if (transfer != &link.no_bytes_) link.on_finish(*static_cast<Request*>(transfer));
              }},
      own_{route_.window_bytes, table().eager_bytes},
      greeting_deadline_(greeting_deadline),
      retries_(retries) {}

void Link::connect(Request& request) {
  const Turn turn(*this);
  attachment_.attach(*this);
  admit(request, greeter_);
  try {
    dial();
  } catch (...) {
    const Error error = current_error();
    break_down(error);
    // What is wrong with the other side is the event's to report.
    const keel_status status = error.status();
    if (status != KEEL_NOT_FOUND && status != KEEL_PEER_LOST && status != KEEL_PERMISSION_DENIED) throw;
  }
  attachment_.serve_at(0);
}

Ref<Request> Link::greet(const Route& route, void* connection) {
  std::unique_ptr<void, void (*)(void*)> owned(connection, route.transport->destroy);
  const Ref<Link> link = make<Link>(route, Deadline::after(kGreetingNs), false);
  Ref<Request> request = make<Request>(Request::Role::connect, *link);
  const Turn turn(*link);
  link->attachment_.attach(*link);
  link->admit(*request, link->greeter_);
  link->native_ = owned.release();
  try {
    link->say(Signal::hello, link->own_.pack());
  } catch (...) {
    link->break_down(current_error());
  }
  link->attachment_.serve_at(0);
  return request;
}

void Link::dial() {
  const std::span<const keel_attr> options = route_.options.items();
  void* connection = nullptr;
  check_transport(table().connect(address().c_str(), options.data(), options.size(), &connection));
  native_ = connection;
  say(Signal::hello, own_.pack());
}

Poller::Pace Link::advance() {
  if (!native_) {
    if (greeting_deadline_.passed()) throw Error(*not_found_);
    if (now_ns() < retry_ns_) return Pace::idle;
    dial();
  }
  int32_t state = KEEL_TRANSPORT_IDLE;
  check_transport(table().progress(native_, this, &state));
  if (fault_) throw Error(*fault_);
  if (!greeted_ && greeting_deadline_.passed()) {
    // An attempt that has only just begun says less than the one before it.
    if (not_found_ && greeting_deadline_.ns() - retry_ns_ < kLongestRetryNs) throw Error(*not_found_);
    fail(KEEL_PEER_LOST,
         "no answer came in time; a listener gives none while it is stopped, or has too many links that it has not "
         "accepted");
  }
  return state == KEEL_TRANSPORT_IDLE ? Pace::idle : state == KEEL_TRANSPORT_CROWDED ? Pace::crowded : Pace::moved;
}

int64_t Link::alarm_ns() const noexcept {
  if (greeted_) return Deadline::never().ns();
  return native_ ? greeting_deadline_.ns() : std::min(retry_ns_, greeting_deadline_.ns());
}

void Link::say(Signal signal, uint64_t value) {
  const keel_envelope envelope{value, static_cast<uint64_t>(signal)};
  int32_t done = 0;
  check_transport(table().send(native_, &envelope, &no_bytes_, &done));
}

void Link::hear_hello(uint64_t value) {
  peers_ = Greeting::unpack(value);
  if (peers_.window_bytes < Route::kLeastWindow || peers_.window_bytes > Route::kMostWindow ||
      peers_.eager_bytes > Route::kMostEagerBytes) {
    fail(KEEL_PROTOCOL_ERROR, "the peer's greeting has impossible sizes");
  }
  greeter_.first()->result = make<LinkHandle>(*this);
  finish(*greeter_.first());
  credit_ = peers_.window_bytes;
  greeted_ = true;
}

void Link::hear(Signal signal, uint64_t value) {
  has_chores_ = true;
  if (signal == Signal::credit) return hear_credit(value);
  if (signal == Signal::withdraw) return hear_withdraw(value);
  if (signal == Signal::dropped) return hear_dropped(value);
  if (signal == Signal::stop && !heard_stop_) return hear_stop(value);
  if (signal == Signal::end && heard_stop_ && !heard_end_) {
    heard_end_ = true;
  } else if (signal == Signal::end_seen && said_end_) {
    heard_end_seen_ = true;
  } else {
    fail(KEEL_PROTOCOL_ERROR, "the peer sent the signal {:#x} out of turn", static_cast<uint64_t>(signal));
  }
}

void Link::do_chores() {
  if (!greeted_) return;
  fetch_matched();
  transmit_held();
  if (window_freed_ >= own_.window_bytes / 4) {
    window_used_ -= window_freed_;
    say(Signal::credit, std::exchange(window_freed_, 0));
  }
  regions_.destroy_unused(table(), native_);
  if (closed_ || heard_end_ || !unwanted_.empty()) go_on_closing();
}

void Link::go_on_closing() {
  if (closed_ && !std::exchange(said_stop_, true)) say(Signal::stop, next_arrival_);
  for (; !unwanted_.empty(); unwanted_.pop_front()) {
    say(Signal::dropped, unwanted_.front().number);
    table().decline(native_, unwanted_.front().offer);
  }
  if (closed_ && held_.empty() && !expects_news() && !std::exchange(said_end_, true)) say(Signal::end);
  if (heard_end_ && fetching_.empty() && !std::exchange(said_end_seen_, true)) {
    say(Signal::end_seen);
    if (!receive_refusal_) receive_refusal_ = peer_closed_error();
    finish_all(posted_, *receive_refusal_);
  }
  if (heard_end_seen_) end(closed_error());
}

void Link::break_down(const Error& error) noexcept {
  const Error& cause = fault_ ? *fault_ : error;
  if (!greeted_ && retries_ && cause.status() == KEEL_NOT_FOUND && !greeting_deadline_.passed()) {
    not_found_ = cause;
    destroy_native();
    retry_pause_ns_ = std::clamp(retry_pause_ns_ * 2, kFirstRetryNs, kLongestRetryNs);
    retry_ns_ = now_ns() + retry_pause_ns_;
    return;
  }
  // A peer that has said all that it had to is free to go.
  if (cause.status() == KEEL_PEER_LOST && heard_end_seen_) return end(closed_error());
  if (cause.status() == KEEL_PEER_LOST && heard_end_ && fetching_.empty()) {
    shut_down();
    while (!sending_.empty()) on_finish(*sending_.first());  // It has told what became of each.
    return end(peer_closed_error());
  }
  close_result_ = make_error(cause.status(), "{}: {}", address(), cause.what());
  end(*close_result_);
}

void Link::end(const Error& error) noexcept {
  shut_down();
  forget_offers();
  if (!send_refusal_) send_refusal_ = error;
  if (!receive_refusal_) receive_refusal_ = error;
  for (RequestList* list : {&greeter_, &sending_, &held_, &fetching_, &matched_, &posted_}) {
    while (Request* const request = list->first()) {
      regions_.release(*request);
      finish(*request, error);
    }
  }
  regions_.destroy_unused(table(), nullptr);
  if (close_result_) finish_all(closers_, *close_result_);
  while (!closers_.empty()) finish(*closers_.first());
}

Error Link::closed_error() const noexcept { return make_error(KEEL_CLOSED, "{}: the link is closed", address()); }

Error Link::peer_closed_error() const noexcept {
  return make_error(KEEL_PEER_CLOSED, "{}: the peer has closed the link", address());
}

void Link::cancel(Request& request) noexcept {
  const Turn turn(*this);
  const Error cancelled = make_error(KEEL_CANCELLED, "the request was cancelled");
  if (greeter_.holds(request)) {
    end(cancelled);
  } else if (posted_.holds(request) || held_.holds(request)) {
    finish(request, cancelled);
    has_chores_ = true;
  } else if (sending_.holds(request) && !std::exchange(request.withdrawing, true)) {
    try {
      say(Signal::withdraw, request.number);
    } catch (...) {
      break_down(current_error());
    }
    attend();
  }
}

bool Link::close(Deadline deadline) {
  Ref<Request> request = make<Request>(Request::Role::close, *this);
  {
    const Turn turn(*this);
    stop_receiving(closed_error());
    if (!closers_.empty()) {
      request = Ref(*closers_.first());
    } else {
      admit(*request, closers_);
      if (!attachment_) end(closed_error());
    }
  }
  return request->wait(deadline);
}

void Link::abort() noexcept {
  const Turn turn(*this);
  const Error aborted = make_error(KEEL_CLOSED, "{}: the link was aborted", address());
  stop_receiving(aborted);
  if (!attachment_) return;
  close_result_ = aborted;
  end(aborted);
}

// Nothing is unfinished, so the peer may as well be told so.
void Link::abandon() noexcept {
  stop_receiving(closed_error());
  try {
    go_on_closing();
  } catch (...) {
    log(KEEL_LOG_DEBUG, "{}: could not take leave: {}", address(), current_error().what());
  }
  end(closed_error());
}

Region& Link::add_region(std::byte* address, int64_t bytes) {
  const Turn turn(*this);
  if (closed_ || !attachment_) throw Error(*send_refusal_);
  attend();
  return regions_.add(table(), native_, address, bytes);
}

void Link::drop_region(Region& region) noexcept {
  const Turn turn(*this);
  regions_.unregister(region);
  regions_.destroy_unused(table(), native_);
  attend();
}

Ref<Facts> Link::facts() {
  Ref<Facts> facts = make<Facts>();
  const Turn turn(*this);
  const bool failed = !attachment_ && !heard_end_;
  facts->add_text("address", address());
  facts->add_text("state", closed_       ? (attachment_ ? "closing" : "closed")
                           : failed      ? "failed"
                           : heard_stop_ ? "peer_closed"
                                         : "open");
  facts->add_int("sent_messages", sent_messages_);
  facts->add_int("sent_bytes", sent_bytes_);
  facts->add_int("received_messages", received_messages_);
  facts->add_int("received_bytes", received_bytes_);
  facts->add_int("requests", request_count());
  facts->add_int("waiting_messages", std::ssize(arrivals_));
  int64_t waiting_bytes = 0;
  for (const Arrival& arrival : arrivals_) waiting_bytes += peers_.cost(arrival.bytes);
  facts->add_int("waiting_bytes", waiting_bytes);
  facts->add_int("window_bytes", own_.window_bytes);
  facts->add_int("regions", regions_.count());
  if (native_ && table().connection_facts) {
    FactSink sink{*facts};
    table().connection_facts(native_, FactSink::add, &sink);
    attend();
    sink.check();
  }
  return facts;
}

}  // namespace keel::comm
