#include "connection.h"

#include <sched.h>

#include "base/error.h"

namespace keel::ucx {
namespace {

// Each write costs an acknowledgement, which is worth more than a copy only from about here on.
constexpr int64_t kLeastWrittenBytes = int64_t{256} << 10;
constexpr uint32_t kIdleCallsPerCoreCheck = 32;

}  // namespace

Connection::Connection(const Address& address, const Options& options) : options_(options) {
  dialer_.emplace(address, options, channel_);
}

Connection::Connection(const Socket& greeted, const Options& options) : options_(options) {
  channel_.adopt(greeted.get());
}

void Connection::fetch(uint64_t offer, keel_transfer& transfer) {
  Fetched& fetched = fetched_.emplace(offer, Fetched{&transfer, SpanCursor(transfer)}).first->second;
  const auto count = static_cast<int64_t>(transfer.span_count);
  if (transfer.bytes >= count * kLeastWrittenBytes && count * int64_t{sizeof(Place)} <= kMostFrameBytes) {
    for (const keel_span& span : std::span(transfer.spans, transfer.span_count)) {
      fetched.places.push_back({reinterpret_cast<uint64_t>(span.address), span.bytes});
    }
    fetched.unfilled = {};
  }
  const auto bytes = static_cast<uint32_t>(fetched.places.size() * sizeof(Place));
  frames_.push_back({{Kind::fetch, bytes, offer}, nullptr, fetched.places.data()});
  flush_unless_in_burst();
}

void Connection::decline(uint64_t offer) noexcept {
  try {
    frames_.push_back({{Kind::release, 0, offer}});
    flush();
  } catch (...) {
    failure_ = std::current_exception();
  }
}

int32_t Connection::progress(keel_transport_sink& sink) {
  if (dialer_) {
    if (!dialer_->advance()) return KEEL_TRANSPORT_IDLE;
    dialer_.reset();
  }
  sink_ = &sink;
  bool moved = report_sent();  // Before anything that the peer says in answer.
  burst_ = 0;
  if (!failure_) moved |= channel_.progress();
  if (!failure_ && has_unsent()) moved |= flush();
  moved |= report_sent();

  if (failure_) std::rethrow_exception(failure_);
  if (channel_.ended()) {
    fail(KEEL_PEER_LOST, "the connection ended: the peer died, aborted, or was out of reach for {} ms",
         options_.peer_timeout_ms());
  }
  if (moved) {
    idle_calls_ = 0;
    return KEEL_TRANSPORT_MOVED;
  }
  if (crowded_ || ++idle_calls_ % kIdleCallsPerCoreCheck == 0) crowded_ = peer_shares_core();
  return crowded_ ? KEEL_TRANSPORT_CROWDED : KEEL_TRANSPORT_IDLE;
}

bool Connection::report_sent() {
  if (sent_.empty()) return false;
  for (keel_transfer* transfer : sent_) sink_->finished(sink_, transfer);
  sent_.clear();
  return true;
}

// Within one machine, a packet arrives on the core that sent it.
bool Connection::peer_shares_core() {
  int core = -1;
  socklen_t bytes = sizeof core;
  const auto host = [&](auto name_of) { return SocketAddress::of(channel_.socket(), name_of).numeric().host; };
  if (!peer_is_local_) peer_is_local_ = host(getsockname) == host(getpeername);
  return *peer_is_local_ && getsockopt(channel_.socket(), SOL_SOCKET, SO_INCOMING_CPU, &core, &bytes) == 0 &&
         core == sched_getcpu();
}

void Connection::arm(int32_t& descriptor, int64_t& timeout_ns) {
  descriptor = channel_.descriptor();
  const bool can_send = !dialer_ && has_unsent() && channel_.ready();
  if (can_send || failure_ || channel_.ended() || !sent_.empty() || !channel_.arm()) timeout_ns = 0;
}

void Connection::describe(keel_fact_fn add, void* sink) const {
  const keel_attr timeout{.name = "peer_timeout_ns", .kind = KEEL_ATTR_INT, .integer = options_.peer_timeout_ns};
  add(sink, &timeout);
  if (dialer_ || channel_.ended()) return;
  const std::string peer = SocketAddress::of(channel_.socket(), getpeername).numeric().text();
  const keel_attr address{.name = "peer_address", .kind = KEEL_ATTR_TEXT, .text = peer.c_str()};
  add(sink, &address);
}

}  // namespace keel::ucx
