#include "comm/listener.h"

#include "base/log.h"
#include "comm/link.h"

namespace keel::comm {

Listener::Caller::Caller(Listener& listener, Ref<Request> request) noexcept
    : owner(listener), greeting(std::move(request)) {
  greeting->completion().watch(*this);
}

Ref<ListenerHandle> Listener::open(Route route) {
  const Ref<Listener> listener = make<Listener>(std::move(route));
  Ref<ListenerHandle> handle = make<ListenerHandle>(*listener);
  const Turn turn(*listener);
  listener->attachment_.attach(*listener);
  Route& own = listener->route_;
  void* native = nullptr;
  const char* address = nullptr;
  const std::span<const keel_attr> options = own.options.items();
  check_transport(own.transport->listen(own.address.c_str(), options.data(), options.size(), &native, &address));
  listener->native_ = native;
  own.address = address;
  listener->attachment_.serve_at(0);
  return handle;
}

void Listener::accept(Request& request) {
  const Turn turn(*this);
  if (refusal_) throw Error(*refusal_);
  admit(request, accepts_);
  has_chores_ = true;
}

Poller::Pace Listener::advance() {
  has_chores_ = true;
  if (!wants_news()) return Pace::idle;
  void* connection = nullptr;
  check_transport(table().accept(native_, &connection));
  if (!connection) return Pace::idle;
  try {
    callers_.emplace_back(*this, Link::greet(route_, connection));
  } catch (...) {
    log(KEEL_LOG_WARNING, "{}: dropped a connection: {}", address(), current_error().what());
  }
  return Pace::moved;
}

void Listener::do_chores() {
  for (auto next = callers_.begin(); next != callers_.end();) {
    const auto caller = next++;
    const Completion& end = caller->greeting->completion();
    if (!end.ended() || (!end.error && accepts_.empty())) continue;
    if (end.error) {
      log(KEEL_LOG_INFO, "dropped a connection: {}", end.error->what());
    } else {
      accepts_.first()->result = std::move(caller->greeting->result);
      finish(*accepts_.first());
    }
    callers_.erase(caller);
  }
}

void Listener::cancel(Request& request) noexcept {
  const Turn turn(*this);
  if (accepts_.holds(request)) finish(request, make_error(KEEL_CANCELLED, "the accept was cancelled"));
}

void Listener::break_down(const Error& error) noexcept {
  if (refusal_) return;
  refusal_ = make_error(error.status(), "{}: {}", address(), error.what());
  for (; !callers_.empty(); callers_.pop_front()) callers_.front().greeting->endpoint().abort();
  shut_down();
  finish_all(accepts_, *refusal_);
}

void Listener::abandon() noexcept { break_down(make_error(KEEL_CLOSED, "the listener is closed")); }

void Listener::abort() noexcept {
  const Turn turn(*this);
  abandon();
}

}  // namespace keel::comm
