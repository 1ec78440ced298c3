#include "comm/shm/connection.h"

namespace keel::shm {
namespace {

// A shorter run of a lent segment is not worth a record of its own.
constexpr int64_t kLeastLentBytes = 1024;
constexpr int kMostPartsAtOnce = 16;

}  // namespace

bool Connection::send(const keel_envelope& envelope, keel_transfer& transfer) {
  Record record{.bytes = transfer.bytes, .envelope = envelope};
  if (transfer.bytes <= kEagerBytes) return post({Record::Kind::message, record, &transfer});
  record.large.id = ++last_offered_;
  if (transfer.span_count == 1) record.large.source = lender_->locate(transfer.spans->address, transfer.bytes);
  offered_.emplace(record.large.id, Offered{&transfer});
  post({Record::Kind::offer, record});
  return false;
}

bool Connection::post(const Outgoing& outgoing) {
  if (outgoing_.empty() && writer_.has_room(outgoing.data_bytes())) {
    write(outgoing);
    return true;
  }
  outgoing_.push_back(outgoing);
  return false;
}

void Connection::write(Outgoing outgoing) noexcept {
  if (outgoing.transfer) {
    const int64_t bytes = outgoing.record.bytes;
    SpanCursor(*outgoing.transfer)
        .gather(bytes > kSmallBytes ? writer_.take_data(bytes) : outgoing.record.small.data(), bytes);
  }
  writer_.publish(outgoing.kind, outgoing.record);
  wake_peer(Side::kWantsRecords);
}

bool Connection::write_waiting(keel_transport_sink& sink) {
  int count = 0;
  for (; count < kMostPartsAtOnce && !outgoing_.empty() && writer_.has_room(outgoing_.front().data_bytes()); ++count) {
    write(outgoing_.front());
    if (outgoing_.front().transfer) sink.finished(&sink, outgoing_.front().transfer);
    outgoing_.pop_front();
  }
  for (; count < kMostPartsAtOnce && outgoing_.empty() && !streams_.empty() && writer_.has_room(kPartBytes); ++count) {
    Stream& stream = streams_.front();
    write_part(stream);
    if (stream.cursor.left() > 0) continue;
    stream.offered->streaming = false;
    streams_.pop_front();
  }
  return count > 0;
}

void Connection::write_part(Stream& stream) {
  SpanCursor ahead = stream.cursor;
  const std::span<std::byte> run = ahead.take(kSliceBytes);
  Record record{.bytes = std::ssize(run)};
  if (record.bytes >= kLeastLentBytes) record.large.source = lender_->locate(run.data(), record.bytes);
  if (record.large.source.loan != 0) {
    stream.cursor = ahead;
    return write({Record::Kind::lent_part, record});
  }
  record = {.bytes = std::min(stream.cursor.left(), kPartBytes)};
  stream.cursor.gather(writer_.take_data(record.bytes), record.bytes);
  write({Record::Kind::part, record});
}

void Connection::hear_pull(uint64_t id) {
  const auto found = offered_.find(id);
  if (found == offered_.end() || found->second.pulled)
    fail(KEEL_PROTOCOL_ERROR, "the peer pulled what was not offered");
  Offered& offered = found->second;
  streams_.push_back({&offered, SpanCursor(*offered.transfer)});
  offered.pulled = offered.streaming = true;
}

void Connection::hear_done(uint64_t id, keel_transport_sink& sink) {
  const auto found = offered_.find(id);
  if (found == offered_.end() || found->second.streaming) {
    fail(KEEL_PROTOCOL_ERROR, "the peer acknowledged what was not sent");
  }
  sink.finished(&sink, found->second.transfer);
  offered_.erase(found);
}

}  // namespace keel::shm
