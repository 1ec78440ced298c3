// The part of a connection that feeds its channel.
#include "base/time.h"
#include "connection.h"

namespace keel::ucx {
namespace {

// The most that a small message waits behind.
constexpr int64_t kMostWrittenBytes = Channel::kMaxWrittenBytes;
// In a run of large messages, several that are done share one frame and its answer.
constexpr int64_t kMostUnannouncedBytes = int64_t{4} << 20;
// A system call costs as much as copying 30 KiB. So after these, a burst's frames wait for `progress` and leave
// together.
constexpr int kFramesBeforeBurst = 3;
constexpr int64_t kBurstGapNs = 10'000;

uct_iov_t piece_of(const void* address, size_t bytes) noexcept {
  return {.buffer = const_cast<void*>(address), .length = bytes, .count = 1};
}

}  // namespace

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

// Sends a little, if it can, so that the peer's answers are read in between. Frames and large messages take turns.
bool Connection::flush() {
  if (!drain() || (frames_.empty() && moving_.empty()) || channel_.must_read_first()) return false;
  const bool bulk = frames_.empty() || (bulk_is_next_ && !moving_.empty());
  if (bulk) {
    int64_t bytes = send_bulk();
    while (bytes < kMostWrittenBytes && !moving_.empty() && channel_.ready()) bytes += send_bulk();
  } else {
    send_frames();
  }
  bulk_is_next_ = !bulk;
  drain();
  return true;
}

void Connection::start_sending() {
  headers_.clear();
  headers_.reserve(Channel::kMaxPieces);  // Pieces point into it.
  pieces_.clear();
}

void Connection::send_frames() {
  start_sending();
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

int64_t Connection::send_bulk() {
  start_sending();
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
  if (!moving_.empty() && unannounced_bytes_ < kMostUnannouncedBytes) return bytes;
  for (const uint64_t moved : unannounced_) frames_.push_back({{Kind::done, 0, moved}});
  unannounced_.clear();
  unannounced_bytes_ = 0;
  return bytes;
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
