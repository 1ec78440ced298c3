// Something asked of a link or a listener, and the event that marks its end.
#pragma once

#include "comm/call_timer.h"
#include "comm/pieces.h"
#include "comm/tag_index.h"
#include "sched/event.h"

namespace keel::comm {

class Endpoint;
class Request;
struct Region;

struct Envelope {
  uint64_t tag;
  int64_t bytes;
};

// Every event of a link or a listener is one, whatever it wraps.
class RequestEvent : public Event {
 public:
  using Role = LinkCall;

  // Once it has ended: of its message, if it has one, and also if that was too large for it.
  [[nodiscard]] virtual std::optional<Envelope> envelope() const noexcept = 0;

  const Role role;

 protected:
  explicit RequestEvent(Role given) noexcept : role(given) {}
};

// A send that was over within its call, and so needed no Request.
class SentEvent final : public RequestEvent {
 public:
  SentEvent() noexcept : RequestEvent(Role::send) { completion_.mark_ended(); }

  [[nodiscard]] std::optional<Envelope> envelope() const noexcept override { return sent; }
  [[nodiscard]] Completion& completion() const noexcept override { return completion_; }
  [[nodiscard]] bool await(Deadline /*deadline*/) override { return true; }
  void cancel() noexcept override {}

  Envelope sent{};

 private:
  mutable Completion completion_;
};

// Its endpoint's lock guards the public fields until it ends. From then on they do not change.
class Request final : public RequestEvent, public keel_transfer {
 public:
  Request(Role given, Endpoint& endpoint, std::span<const Piece> memory = {});
  ~Request() override;

  [[nodiscard]] std::optional<Envelope> envelope() const noexcept override;
  [[nodiscard]] Completion& completion() const noexcept override { return completion_; }
  [[nodiscard]] bool await(Deadline deadline) override;
  void cancel() noexcept override;
  [[nodiscard]] Poller* poller() const noexcept override;

  // Once its endpoint has taken it on.
  void count() noexcept { timer_.count(); }
  [[nodiscard]] Endpoint& endpoint() const noexcept { return *endpoint_; }
  [[nodiscard]] bool matches(uint64_t sent_tag) const noexcept { return ((sent_tag ^ tag) & tag_mask) == 0; }
  // Makes the transfer the first `message_bytes` of the pieces.
  void cover(int64_t message_bytes) noexcept {
    if (message_bytes < pieces.bytes()) pieces.trim(message_bytes);
    spans = pieces.spans().data();
    span_count = pieces.spans().size();
    bytes = message_bytes;
  }
  // Without the endpoint's lock, since letting go of a tensor and telling watchers both run other people's code.
  void end() noexcept {
    if (pieces.holds_tensors()) {
      if (role == Role::receive && !completion_.error) pieces.unpack();
      pieces.let_go();
    }
    timer_.end(completion_.error ? completion_.error->status() : KEEL_OK, tag, bytes, address_);
    completion_.end();
  }

  bool withdrawing = false;
  uint64_t tag = 0;  // The one asked for, and then the message's. `bytes` is the message's size.
  uint64_t tag_mask = 0;
  uint64_t number = 0;    // Its message's place among those of one direction.
  void* offer = nullptr;  // The transport's, for a receive that has yet to be fetched.
  Pieces pieces;
  std::vector<Region*> regions;
  Ref<Object> result;         // The new link or the message.
  TagEntry<Request*> by_tag;  // It leaves that index when it leaves its list.

 private:
  friend class RequestList;

  Ref<Endpoint> endpoint_;
  const std::string& address_;
  CallTimer timer_;
  mutable Completion completion_;
  class RequestList* list_ = nullptr;
  Request* previous_ = nullptr;
  Request* next_ = nullptr;
};

// A request is in one list at most, and moving it cannot fail.
class RequestList {
 public:
  RequestList() = default;
  RequestList(const RequestList&) = delete;
  RequestList& operator=(const RequestList&) = delete;
  ~RequestList() = default;

  [[nodiscard]] bool empty() const noexcept { return !first_; }
  [[nodiscard]] Request* first() const noexcept { return first_; }
  [[nodiscard]] Request* last() const noexcept { return last_; }
  [[nodiscard]] static Request* before(const Request& request) noexcept { return request.previous_; }
  [[nodiscard]] static Request* after(const Request& request) noexcept { return request.next_; }
  [[nodiscard]] bool holds(const Request& request) const noexcept { return request.list_ == this; }

  // Takes it out of the list that it was in.
  void push(Request& request) noexcept {
    if (request.list_) request.list_->remove(request);
    request.list_ = this;
    request.previous_ = last_;
    request.next_ = nullptr;
    (last_ ? last_->next_ : first_) = &request;
    last_ = &request;
  }

  // Empties the list, and gives a chain for `after` to walk.
  [[nodiscard]] Request* take_all() noexcept {
    for (Request* request = first_; request; request = request->next_) request->list_ = nullptr;
    last_ = nullptr;
    return std::exchange(first_, nullptr);
  }

 private:
  void remove(Request& request) noexcept {
    request.by_tag.leave();
    (request.previous_ ? request.previous_->next_ : first_) = request.next_;
    (request.next_ ? request.next_->previous_ : last_) = request.previous_;
  }

  Request* first_ = nullptr;
  Request* last_ = nullptr;
};

// The user's event for a request whose result only that event can give. When nobody has it, the request is cancelled.
class ResultEvent final : public RequestEvent {
 public:
  explicit ResultEvent(Ref<Request> request) noexcept : RequestEvent(request->role), request_(std::move(request)) {}
  // The result goes now, and not when the thread that ended the request gets round to it.
  ~ResultEvent() override {
    request_->cancel();
    request_->result = {};
  }

  [[nodiscard]] Request& request() const noexcept { return *request_; }
  [[nodiscard]] std::optional<Envelope> envelope() const noexcept override { return request_->envelope(); }
  [[nodiscard]] Completion& completion() const noexcept override { return request_->completion(); }
  [[nodiscard]] bool await(Deadline deadline) override { return request_->await(deadline); }
  void cancel() noexcept override { request_->cancel(); }
  [[nodiscard]] Poller* poller() const noexcept override { return request_->poller(); }

 private:
  Ref<Request> request_;
};

}  // namespace keel::comm
