// Listens at an address. A connection is offered to an accept only once its peer has greeted, so garbage never is.
#pragma once

#include <list>

#include "comm/endpoint.h"

namespace keel::comm {

class Listener;
using ListenerHandle = EndpointHandle<Listener, Kind::listener>;

class Listener final : public Endpoint {
 public:
  static Ref<ListenerHandle> open(Route route);
  explicit Listener(Route route) noexcept : Endpoint(std::move(route)) {}

  void accept(Request& request);
  void cancel(Request& request) noexcept override;
  void abort() noexcept override;

 private:
  // Further connections wait in the transport.
  static constexpr size_t kBacklog = 128;

  // A connection that nobody has accepted yet.
  struct Caller final : Completion::Watcher {
    Caller(Listener& listener, Ref<Request> request) noexcept;
    Caller(const Caller&) = delete;
    Caller& operator=(const Caller&) = delete;
    ~Caller() { greeting->completion().unwatch(*this); }
    void on_end() noexcept override { owner.attachment_.serve_at(0); }

    Listener& owner;
    Ref<Request> greeting;
  };

  Pace advance() override;
  void do_chores() override;
  void break_down(const Error& error) noexcept override;
  void abandon() noexcept override;
  [[nodiscard]] int64_t alarm_ns() const noexcept override { return Deadline::never().ns(); }
  [[nodiscard]] bool wants_news() const noexcept override { return callers_.size() < kBacklog; }

  std::list<Caller> callers_;
  RequestList accepts_;
  std::optional<Error> refusal_;
};

}  // namespace keel::comm
