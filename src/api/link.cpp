#include "api/facade.h"
#include "comm/listener.h"
#include "comm/queued.h"
#include "comm/transport_plugins.h"

using namespace keel;
using namespace keel::comm;

namespace {

using Role = Request::Role;

Piece checked_tensor_piece(const keel_piece& given, bool written) {
  if (given.data) refuse("expected `tensor` or `data`, got both");
  const auto& tensor = from_handle<Tensor>(given.tensor, "tensor");
  const int64_t size = dense_bytes(tensor.type());
  const int64_t bytes = given.bytes == KEEL_WHOLE_TENSOR ? size - given.offset : given.bytes;
  if (bytes < 0 || bytes > size - given.offset) {
    refuse("expected a range within the tensor's {} bytes, got offset {} and bytes {}", size, given.offset,
           given.bytes);
  }
  const bool strided = !is_dense(tensor.layout());
  if (strided && bytes != size) refuse("expected the whole of a strided tensor, got {} of its {} bytes", bytes, size);
  if (written && tensor.read_only()) refuse("tensor: expected one that can be written, got a read-only one");
  if (written && strided && overlaps_itself(tensor.layout())) {
    refuse("tensor: expected distinct elements, got strides that make some overlap");
  }
  return {.tensor = &tensor, .offset = given.offset, .bytes = bytes, .strided = strided};
}

[[gnu::always_inline]] inline Piece checked_piece(const keel_piece& given, bool written) {
  if (given.offset < 0 || given.offset > KEEL_MAX_MESSAGE_BYTES) {
    refuse("offset: expected 0 to 2^48, got {}", given.offset);
  }
  if (given.tensor) return checked_tensor_piece(given, written);
  if (given.bytes < 0) refuse("bytes: expected 0 or more, got {}", given.bytes);
  if (given.bytes > 0 && !given.data) refuse("expected `tensor` or `data` for {} bytes, got neither", given.bytes);
  return {.data = static_cast<std::byte*>(given.data), .offset = given.offset, .bytes = given.bytes};
}

void check_reachable(const Piece& piece, const QueueHandle* queue) {
  if (!piece.on_device()) return;
  if (!queue || &queue->context().processor() != &piece.tensor->processor()) {
    refuse("tensor: it is on {0}, so `queue` must be on {0}", piece.tensor->processor().name());
  }
}

void place(const Order& order, const keel_piece* given, size_t count, keel_queue* queue, keel_event** out_event) {
  const QueueHandle* const in_order_of = queue ? &from_handle<QueueHandle>(queue, "queue") : nullptr;
  const SmallArray<Piece, 2> pieces(items(given, count, "pieces", "piece_count", KEEL_MAX_PIECES).size());
  int64_t bytes = 0;
  for (size_t i = 0; i < count; ++i) {
    explain([&] { return format("pieces[{}]", i); },
            [&] {
              pieces[i] = checked_piece(given[i], order.role == Role::receive);
              check_reachable(pieces[i], in_order_of);
            });
    if (pieces[i].bytes > KEEL_MAX_MESSAGE_BYTES - bytes)
      fail(KEEL_LIMIT_EXCEEDED, "pieces: expected at most 2^48 bytes");
    bytes += pieces[i].bytes;
  }
  if (order.message) order.message->check_receivable(bytes);
  Ref<Event> event;
  if (in_order_of) {
    event = submit_order(*in_order_of, order, pieces.items());
  } else {
    Ref<Request> request = order.prepare(pieces.items());
    order.start(*request);
    event = std::move(request);
  }
  if (out_event) *out_event = to_handle<keel_event>(std::move(event));
}

// Most small messages are one piece that lies together, and can go at once.
bool sent_at_once(Link& link, uint64_t tag, const keel_piece& given, keel_event** out_event) {
  const Piece piece = explain([] { return "pieces[0]"; }, [&] { return checked_piece(given, false); });
  if (piece.strided || piece.on_device()) return false;
  Ref<SentEvent> event = link.send_now(tag, piece.address(), piece.bytes);
  if (!event) return false;
  if (out_event) *out_event = to_handle<keel_event>(std::move(event));
  return true;
}

Link& link_of(keel_link* link) { return *from_handle<LinkHandle>(link, "link"); }

const RequestEvent& event_of(Event& event, std::initializer_list<Role> roles, const char* expected) {
  const auto* const own = dynamic_cast<const RequestEvent*>(&event);
  if (!own || std::ranges::find(roles, own->role) == roles.end()) refuse("event: expected that of {}", expected);
  return *own;
}

constexpr const char* kUnfinished = "the request had not ended when the wait did";

template <class Handle>
keel_status give_result(keel_event* event, int64_t timeout_ns, std::initializer_list<Role> roles, const char* expected,
                        Handle** out, const char* out_name) noexcept {
  return guard_wait(kUnfinished, [&] {
    Handle*& result = cleared(out, out_name);
    auto& awaited = from_handle<Event>(event, "event");
    const Request& request = static_cast<const ResultEvent&>(event_of(awaited, roles, expected)).request();
    if (!awaited.wait(deadline_of(timeout_ns))) return false;
    result = to_handle<Handle>(request.result);
    return true;
  });
}

// An endpoint that broke down did so on the progress thread, which could not join itself.
keel_status then_join(keel_status status) noexcept {
  join_progress_threads();
  return status;
}

}  // namespace

keel_status keel_transport_list(keel_facts** out_facts) noexcept {
  return guard([&] {
    keel_facts*& result = cleared(out_facts, "out_facts");
    result = to_handle<keel_facts>(describe_transports());
  });
}

keel_status keel_listener_create(const char* address, const keel_attr* options, size_t option_count,
                                 keel_listener** out_listener) noexcept {
  return guard([&] {
    keel_listener*& result = cleared(out_listener, "out_listener");
    result = to_handle<keel_listener>(
        Listener::open(Route::find(text(address, "address"), options_of(options, option_count))));
  });
}

keel_status keel_listener_address(keel_listener* listener, const char** out_address) noexcept {
  return guard([&] {
    required(out_address, "out_address") = from_handle<ListenerHandle>(listener, "listener")->address().c_str();
  });
}

keel_status keel_listener_accept(keel_listener* listener, keel_event** out_event) noexcept {
  return guard([&] {
    keel_event*& result = cleared(out_event, "out_event");
    const auto& handle = from_handle<ListenerHandle>(listener, "listener");
    Ref<ResultEvent> event = make<ResultEvent>(make<Request>(Role::accept, *handle));
    handle->accept(event->request());
    result = to_handle<keel_event>(std::move(event));
  });
}

keel_status keel_listener_close(keel_listener* listener) noexcept {
  return then_join(guard([&] { from_handle<ListenerHandle>(listener, "listener")->abort(); }));
}

keel_status keel_listener_retain(keel_listener* listener) noexcept {
  return retain_handle(listener, Kind::listener, "listener");
}

keel_status keel_listener_release(keel_listener* listener) noexcept {
  return then_join(release_handle(listener, Kind::listener, "listener"));
}

keel_status keel_link_connect(const char* address, const keel_attr* options, size_t option_count, int64_t timeout_ns,
                              keel_event** out_event) noexcept {
  return guard([&] {
    keel_event*& result = cleared(out_event, "out_event");
    const Deadline deadline = deadline_of(timeout_ns);
    Route route = Route::find(text(address, "address"), options_of(options, option_count));
    const bool once = timeout_ns == 0;
    const Ref<Link> link = make<Link>(std::move(route), once ? Deadline::after(Link::kGreetingNs) : deadline, !once);
    Ref<ResultEvent> event = make<ResultEvent>(make<Request>(Role::connect, *link));
    link->connect(event->request());
    result = to_handle<keel_event>(std::move(event));
  });
}

keel_status keel_link_send(keel_link* link, uint64_t tag, const keel_piece* pieces, size_t piece_count,
                           keel_queue* queue, keel_event** out_event) noexcept {
  return guard([&] {
    if (out_event) *out_event = nullptr;
    Link& target = link_of(link);
    if (!queue && pieces && piece_count == 1 && sent_at_once(target, tag, *pieces, out_event)) return;
    place({.role = Role::send, .link = &target, .tag = tag}, pieces, piece_count, queue, out_event);
  });
}

keel_status keel_link_receive(keel_link* link, uint64_t tag, uint64_t tag_mask, const keel_piece* pieces,
                              size_t piece_count, keel_queue* queue, keel_event** out_event) noexcept {
  return guard([&] {
    if (out_event) *out_event = nullptr;
    place({.role = Role::receive, .link = &link_of(link), .tag = tag, .tag_mask = tag_mask}, pieces, piece_count, queue,
          out_event);
  });
}

keel_status keel_link_probe(keel_link* link, uint64_t tag, uint64_t tag_mask, keel_event** out_event) noexcept {
  return guard([&] {
    keel_event*& result = cleared(out_event, "out_event");
    const Order order{.role = Role::probe, .link = &link_of(link), .tag = tag, .tag_mask = tag_mask};
    Ref<ResultEvent> event = make<ResultEvent>(order.prepare({}));
    order.start(event->request());
    result = to_handle<keel_event>(std::move(event));
  });
}

keel_status keel_message_receive(keel_message* message, const keel_piece* pieces, size_t piece_count, keel_queue* queue,
                                 keel_event** out_event) noexcept {
  return guard([&] {
    if (out_event) *out_event = nullptr;
    auto& probed = from_handle<Message>(message, "message");
    place({.role = Role::receive, .link = &probed.link(), .message = &probed}, pieces, piece_count, queue, out_event);
  });
}

keel_status keel_message_retain(keel_message* message) noexcept {
  return retain_handle(message, Kind::message, "message");
}

keel_status keel_message_release(keel_message* message) noexcept {
  return release_handle(message, Kind::message, "message");
}

keel_status keel_link_register(keel_link* link, const keel_piece* piece, keel_region** out_region) noexcept {
  return guard([&] {
    keel_region*& result = cleared(out_region, "out_region");
    Link& target = link_of(link);
    const keel_piece& given = required(piece, "piece");
    const Piece memory = explain([] { return "piece"; }, [&] { return checked_piece(given, false); });
    if (memory.strided || !target.carries(memory)) {
      refuse(
          "piece: expected dense memory on the host, or on a device that this link reaches; other tensors go "
          "through a temporary copy");
    }
    if (memory.bytes > KEEL_MAX_MESSAGE_BYTES) fail(KEEL_LIMIT_EXCEEDED, "piece: expected at most 2^48 bytes");
    result = to_handle<keel_region>(make<RegionHandle>(target, memory));
  });
}

keel_status keel_region_retain(keel_region* region) noexcept { return retain_handle(region, Kind::region, "region"); }

keel_status keel_region_release(keel_region* region) noexcept { return release_handle(region, Kind::region, "region"); }

keel_status keel_link_facts(keel_link* link, keel_facts** out_facts) noexcept {
  return guard([&] {
    keel_facts*& result = cleared(out_facts, "out_facts");
    result = to_handle<keel_facts>(link_of(link).facts());
  });
}

keel_status keel_link_close(keel_link* link, int64_t timeout_ns) noexcept {
  return then_join(guard_wait("the link is closing, and the peer did not have everything when the wait ended",
                              [&] { return link_of(link).close(deadline_of(timeout_ns)); }));
}

keel_status keel_link_abort(keel_link* link) noexcept {
  return then_join(guard([&] { link_of(link).abort(); }));
}

keel_status keel_link_retain(keel_link* link) noexcept { return retain_handle(link, Kind::link, "link"); }

keel_status keel_link_release(keel_link* link) noexcept { return then_join(release_handle(link, Kind::link, "link")); }

keel_status keel_event_link(keel_event* event, int64_t timeout_ns, keel_link** out_link) noexcept {
  return give_result(event, timeout_ns, {Role::accept, Role::connect}, "an accept or a connect", out_link, "out_link");
}

keel_status keel_event_message(keel_event* event, int64_t timeout_ns, keel_message** out_message) noexcept {
  return give_result(event, timeout_ns, {Role::probe}, "a probe", out_message, "out_message");
}

keel_status keel_event_envelope(keel_event* event, int64_t timeout_ns, uint64_t* out_tag, int64_t* out_bytes) noexcept {
  return guard_wait(kUnfinished, [&] {
    auto& awaited = from_handle<Event>(event, "event");
    const RequestEvent& request =
        event_of(awaited, {Role::receive, Role::send, Role::probe}, "a send, receive or probe");
    const Deadline deadline = deadline_of(timeout_ns);
    if (!awaited.completion().ended() && !awaited.await(deadline)) return false;
    if (const std::optional<Envelope> envelope = request.envelope()) {
      if (out_tag) *out_tag = envelope->tag;
      if (out_bytes) *out_bytes = envelope->bytes;
    }
    return awaited.wait(deadline);
  });
}
