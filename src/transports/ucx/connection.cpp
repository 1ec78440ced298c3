#include "connection.h"

#include <sched.h>

#include "base/error.h"
#include "base/time.h"

namespace keel::ucx {
namespace {

// Each write costs an acknowledgement, which is worth more than a copy only from about here on.
constexpr int64_t kLeastWrittenBytes = int64_t{256} << 10;
// The most that a small message waits behind.
constexpr int64_t kMostWrittenBytes = int64_t{1} << 20;
// In a run of large messages, several that are done share one frame and its answer.
constexpr int64_t kMostUnannouncedBytes = int64_t{4} << 20;
// A system call costs as much as copying 30 KiB. So after these, a burst's frames wait for `progress` and leave
// together.
constexpr int kFramesBeforeBurst = 3;
constexpr int64_t kBurstGapNs = 10'000;
constexpr uint32_t kIdleCallsPerCoreCheck = 32;

uct_iov_t piece_of(const void* address, size_t bytes) noexcept {
  return {.buffer = const_cast<void*>(address), .length = bytes, .count = 1};
}

}  // namespace

Connection::Connection(const Address& address, const Options& options) : options_(options) {
  dialer_.emplace(address, options, channel_);
}

Connection::Connection(const Socket& greeted, const Options& options) : options_(options) {
  channel_.adopt(greeted.get());
}

bool Connection::send(const keel_envelope& envelope, keel_transfer& transfer) {
  if (transfer.bytes > kEagerBytes) {
    offered_.emplace(++offers_made_, Offered{&transfer, SpanCursor(transfer)});
    frames_.push_back({{Kind::offer, 0, static_cast<uint64_t>(transfer.bytes), envelope}});
    flush_unless_in_burst();
    return false;
  }
  frames_.push_back({{Kind::message, static_cast<uint32_t>(transfer.bytes), 0, envelope}, &transfer});
  if (transfer.bytes == 0) {
    flush();  // Keel's own signals, after which it may not call again.
  } else {
    flush_unless_in_burst();
  }
  if (!frames_.empty() || sent_.empty() || sent_.back() != &transfer || !sending_.empty()) return false;
  sent_.pop_back();
  return true;
}

bool Connection::send_now(const keel_envelope& envelope, const void* data, size_t bytes) noexcept {
  Header header{Kind::message, static_cast<uint32_t>(bytes), 0, envelope};
  if (sizeof header + bytes > Channel::kMaxCopiedBytes || dialer_ || has_unsent() || in_burst() || !channel_.ready() ||
      channel_.must_read_first()) {
    return false;
  }
  const std::array pieces{piece_of(&header, sizeof header), piece_of(data, bytes)};
  channel_.send(std::span(pieces).first(bytes > 0 ? 2 : 1), sizeof header + bytes);
  count_frame();
  return !channel_.ended();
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
         options_.peer_timeout_ms);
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
  if (can_send || failure_ || channel_.ended() || !sent_.empty()) timeout_ns = 0;
}

void Connection::describe(keel_fact_fn add, void* sink) const {
  const keel_attr timeout{.name = "peer_timeout_ms", .kind = KEEL_ATTR_INT, .integer = options_.peer_timeout_ms};
  add(sink, &timeout);
  if (dialer_ || channel_.ended()) return;
  const std::string peer = SocketAddress::of(channel_.socket(), getpeername).numeric().text();
  const keel_attr address{.name = "peer_address", .kind = KEEL_ATTR_TEXT, .text = peer.c_str()};
  add(sink, &address);
}

bool Connection::in_burst() noexcept {
  if (burst_ > 0 && now_ns() - last_frame_ns_ > kBurstGapNs) burst_ = 0;
  return burst_ >= kFramesBeforeBurst;
}

void Connection::count_frame() noexcept {
  ++burst_;
  last_frame_ns_ = now_ns();
}

void Connection::flush_unless_in_burst() {
  if (!in_burst()) flush();
  count_frame();
}

// Whether the channel takes more, in which case it has finished with what it had.
bool Connection::drain() {
  if (dialer_ || !channel_.ready()) return false;
  sent_.insert(sent_.end(), sending_.begin(), sending_.end());
  sending_.clear();
  return true;
}

// Sends once, if it can, so that the peer's answers are read in between. Frames and large messages take turns.
bool Connection::flush() {
  if (!drain() || (frames_.empty() && moving_.empty()) || channel_.must_read_first()) return false;
  headers_.clear();
  headers_.reserve(Channel::kMaxPieces);  // Pieces point into it.
  pieces_.clear();
  const bool bulk = frames_.empty() || (bulk_is_next_ && !moving_.empty());
  if (bulk) {
    send_bulk();
  } else {
    send_frames();
  }
  bulk_is_next_ = !bulk;
  drain();
  return true;
}

void Connection::send_frames() {
  size_t bytes = 0;
  for (; !frames_.empty(); frames_.pop_front()) {
    const auto& [header, message, places] = frames_.front();
    const size_t span_count = message ? message->span_count : 1;
    const bool fits = pieces_.size() + 1 + span_count <= Channel::kMaxPieces;
    if (bytes > 0 && (!fits || bytes + sizeof header + header.bytes > Channel::kMaxFrameBytes)) break;
    bytes += sizeof header + header.bytes;
    add_piece(&headers_.emplace_back(header), sizeof header);
    if (message) {
      SpanCursor cursor(*message);
      if (fits) {
        add_pieces(cursor, header.bytes);
      } else {
        gathered_.resize(kEagerBytes);
        cursor.gather(gathered_.data(), header.bytes);
        add_piece(gathered_.data(), header.bytes);
      }
      sending_.push_back(message);
    } else if (header.kind == Kind::fetch) {
      add_piece(places, header.bytes);
      fetched_.at(header.number).asked = true;
    } else if (header.kind == Kind::done) {
      offered_.at(header.number).stage = Offered::Stage::moved;
    }
  }
  channel_.send(pieces_, bytes);
}

void Connection::send_bulk() {
  const uint64_t number = moving_.front();
  Offered& offered = offered_.at(number);
  int64_t bytes = 0;
  if (offered.places.empty()) {
    Header& header = headers_.emplace_back(Header{Kind::data, 0, number});
    add_piece(&header, sizeof header);
    bytes = add_pieces(offered.unsent, kMostFrameBytes);
    header.bytes = static_cast<uint32_t>(bytes);
    channel_.send(pieces_, sizeof header + header.bytes);
  } else {
    Place& place = offered.places.front();
    bytes = add_pieces(offered.unsent, std::min(place.bytes, kMostWrittenBytes));
    channel_.write(pieces_, place.address);
    place = {place.address + bytes, place.bytes - bytes};
    if (place.bytes == 0) offered.places.pop_front();
  }
  if (offered.unsent.left() == 0) {
    unannounced_.push_back(number);
    moving_.pop_front();
  }
  if (!unannounced_.empty()) unannounced_bytes_ += bytes;
  if (!moving_.empty() && unannounced_bytes_ < kMostUnannouncedBytes) return;
  for (const uint64_t moved : unannounced_) frames_.push_back({{Kind::done, 0, moved}});
  unannounced_.clear();
  unannounced_bytes_ = 0;
}

void Connection::add_piece(const void* address, size_t bytes) {
  if (bytes > 0) pieces_.push_back(piece_of(address, bytes));
}

int64_t Connection::add_pieces(SpanCursor& cursor, int64_t most_bytes) {
  int64_t bytes = 0;
  while (bytes < most_bytes && cursor.left() > 0 && pieces_.size() < Channel::kMaxPieces) {
    const std::span<std::byte> run = cursor.take(most_bytes - bytes);
    add_piece(run.data(), run.size());
    bytes += std::ssize(run);
  }
  return bytes;
}

}  // namespace keel::ucx
