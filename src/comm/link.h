// One side of a link: greeting, matching, flow control and closing, over any transport. link.cpp has its life,
// link_sending.cpp and link_receiving.cpp its two directions.
#pragma once

#include <list>

#include "base/facts.h"
#include "comm/endpoint.h"
#include "comm/protocol.h"
#include "comm/regions.h"

namespace keel::comm {

class Link;
class Message;
using LinkHandle = EndpointHandle<Link, Kind::link>;

struct Arrival;
using Arrivals = std::list<Arrival>;

// A message that came before anything asked for it.
struct Arrival {
  Arrival(uint64_t place, Envelope envelope, void* offered, std::unique_ptr<std::byte[]> copy = {}) noexcept
      : number(place), tag(envelope.tag), bytes(envelope.bytes), offer(offered), data(std::move(copy)) {}

  uint64_t number;
  uint64_t tag;
  int64_t bytes;
  void* offer;  // Or else it is in `data`.
  std::unique_ptr<std::byte[]> data;
  Message* message = nullptr;  // A probe has taken it. It keeps its place, in case that is released.
  TagEntry<Arrivals::iterator> by_tag;
};

class Link final : public Endpoint, private keel_transport_sink {
 public:
  // How long a new connection may stay silent, where the caller does not say.
  static constexpr int64_t kGreetingNs = 10'000'000'000;

  Link(Route route, Deadline greeting_deadline, bool retries) noexcept;
  // The result of these requests is a LinkHandle. The second takes over `connection`, even if it fails.
  void connect(Request& request);
  static Ref<Request> greet(const Route& route, void* connection);

  void send(Request& request);
  // Null if it cannot be done at once, and then nothing has happened.
  [[nodiscard]] Ref<SentEvent> send_now(uint64_t tag, const void* data, int64_t bytes);
  // A receive or a probe.
  void post(Request& request);
  void receive(Message& message, Request& request);
  void put_back(Message& message) noexcept;
  void cancel(Request& request) noexcept override;

  Region& add_region(std::byte* address, int64_t bytes);
  void drop_region(Region& region) noexcept;

  [[nodiscard]] bool close(Deadline deadline);
  void abort() noexcept override;
  [[nodiscard]] Ref<Facts> facts();

 private:
  Pace advance() override;
  void do_chores() override;
  void break_down(const Error& error) noexcept override;
  void abandon() noexcept override;
  [[nodiscard]] int64_t alarm_ns() const noexcept override;
  [[nodiscard]] bool expects_news() const noexcept override { return !sending_.empty() || !fetching_.empty(); }

  void dial();
  void say(Signal signal, uint64_t value = 0);
  void hear(Signal signal, uint64_t value);
  void hear_hello(uint64_t value);
  void go_on_closing();
  void end(const Error& error) noexcept;
  [[nodiscard]] Error closed_error() const noexcept;
  [[nodiscard]] Error peer_closed_error() const noexcept;

  void transmit(Request& request);
  void transmit_held();
  void finish_send(Request& request) noexcept;
  void hear_credit(uint64_t bytes);
  void hear_dropped(uint64_t number);
  void hear_stop(uint64_t arrived);

  int32_t on_arrival(const keel_envelope& envelope, int64_t bytes, const void* data, void* offer) noexcept;
  void on_finish(Request& request) noexcept;
  void take_in(uint64_t tag, int64_t bytes, const void* data, void* offer);
  // The oldest that matches, if any does.
  [[nodiscard]] Request* find_posted(uint64_t tag);
  [[nodiscard]] Arrivals::iterator find_arrival(const Request& request);
  void offer_to_posted(Arrivals::iterator arrival);
  // False if it is too small, and has failed.
  bool fits(Request& request, uint64_t tag, int64_t bytes) noexcept;
  void fill(Request& request, uint64_t number, const void* data, void* offer) noexcept;
  void give(Request& request, Arrivals::iterator arrival);
  void free_window(int64_t bytes) noexcept;
  void fetch_matched();
  void hear_withdraw(uint64_t number);
  void stop_receiving(const Error& refusal) noexcept;
  void forget_offers() noexcept;

  Greeting own_;
  Greeting peers_;
  bool greeted_ = false;

  // Sending.
  int64_t credit_ = 0;
  Ref<SentEvent> next_sent_event_;  // Made ahead, while the previous message is on its way.
  RequestList held_;                // For lack of credit.
  RequestList sending_;
  int64_t sent_messages_ = 0;
  int64_t sent_bytes_ = 0;
  uint64_t next_sent_ = 0;
  uint64_t first_too_late_ = UINT64_MAX;  // The peer had closed when this message came.
  std::optional<Error> send_refusal_;

  // Receiving.
  RequestList posted_;
  RequestList matched_;  // Each has an offer to fetch.
  RequestList fetching_;
  Arrivals arrivals_;
  Arrivals unwanted_;  // To be declined, once the peer has been told why.
  // Each has the oldest of its list. The rest are added when a search needs them.
  TagIndex<Request*> posted_by_tag_;
  TagIndex<Arrivals::iterator> arrivals_by_tag_;
  uint64_t next_arrival_ = 0;
  int64_t window_used_ = 0;  // As the peer knows it, so it includes `window_freed_`.
  int64_t window_freed_ = 0;
  int64_t received_messages_ = 0;
  int64_t received_bytes_ = 0;
  std::optional<Error> receive_refusal_;  // For a receive that matches nothing here.

  Regions regions_;
  keel_transfer no_bytes_{};
  std::optional<Error> fault_;  // Found inside a call from the transport.

  // Greeting.
  RequestList greeter_;
  Deadline greeting_deadline_;
  bool retries_;
  std::optional<Error> not_found_;  // Why the last attempt failed.
  int64_t retry_ns_ = 0;
  int64_t retry_pause_ns_ = 0;

  // Closing.
  RequestList closers_;
  bool closed_ = false;
  bool said_stop_ = false;
  bool said_end_ = false;
  bool heard_stop_ = false;
  bool heard_end_ = false;
  bool said_end_seen_ = false;
  bool heard_end_seen_ = false;
  std::optional<Error> close_result_;
};

// A message that a probe has taken.
class Message final : public Object {
 public:
  static constexpr Kind kKind = Kind::message;
  Message(Link& link, Arrivals::iterator arrival) noexcept
      : Object(kKind), link_(link), bytes_(arrival->bytes), arrival_(arrival) {}
  ~Message() override { link_->put_back(*this); }

  [[nodiscard]] Link& link() const noexcept { return *link_; }
  // Refuses a receive into `room` bytes that cannot succeed.
  void check_receivable(int64_t room) const;

 private:
  friend Link;

  LinkHandle link_;
  int64_t bytes_;
  Arrivals::iterator arrival_;
  bool lost_ = false;  // Under the link's lock.
  std::atomic<bool> received_{false};
};

// The user's hold on a region.
class RegionHandle final : public Object {
 public:
  static constexpr Kind kKind = Kind::region;
  RegionHandle(Link& link, const Piece& piece)
      : Object(kKind),
        storage_(piece.tensor ? Ref(piece.tensor->storage()) : Ref<Storage>()),
        link_(link),
        region_(link.add_region(piece.address(), piece.bytes)) {}
  ~RegionHandle() override { link_->drop_region(region_); }

 private:
  Ref<Storage> storage_;
  Ref<Link> link_;
  Region& region_;
};

}  // namespace keel::comm
