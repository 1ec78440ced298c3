#include <keel/link.h>

#include "comm/shm/connection.h"

namespace keel::shm {
namespace {

// A shorter run of a lent segment is not worth a record of its own.
constexpr int64_t kLeastLentBytes = 1024;
constexpr int kMostPartsAtOnce = 16;
// More than all the requests of both sides can cause.
constexpr size_t kMostOutgoing = 8 * KEEL_MAX_REQUESTS;

}  // namespace

bool Connection::send(const keel_envelope& envelope, keel_transfer& transfer) {
  Record record{.bytes = transfer.bytes, .envelope = envelope};
  if (transfer.bytes <= kEagerBytes) return post({Record::Kind::message, record, &transfer});
  record.large.id = ++last_offered_;
  if (transfer.span_count == 1) record.large.source = locate(transfer.spans->address, transfer.bytes);
  offered_.emplace(record.large.id, Offered{&transfer});
  post({Record::Kind::offer, record});
  return false;
}

bool Connection::post(const Outgoing& outgoing) {
  if (outgoing_.empty() && writer_.has_room(outgoing.data_bytes())) {
    write(outgoing);
    return true;
  }
  if (outgoing_.size() >= kMostOutgoing) fail(KEEL_PROTOCOL_ERROR, "the peer keeps asking, and reads no answer");
  outgoing_.push_back(outgoing);
  return false;
}

bool Connection::send_now(const keel_envelope& envelope, const void* data, int64_t bytes) {
  if (!outgoing_.empty() || !writer_.has_room(message_data_bytes(bytes))) return false;
  const keel_span span{const_cast<void*>(data), bytes};
  write_message(envelope, {&span, 1, bytes});
  return true;
}

void Connection::write(const Outgoing& outgoing) noexcept {
  if (outgoing.transfer) return write_message(outgoing.record.envelope, *outgoing.transfer);
  writer_.record() = outgoing.record;
  writer_.publish(outgoing.kind);
  wake_peer(Side::kWantsRecords);
}

// The slot is written last and all at once, since the reader keeps taking its line away.
inline void Connection::write_message(const keel_envelope& envelope, const keel_transfer& transfer) noexcept {
  SpanCursor cursor(transfer);
  Record& record = writer_.record();
  if (transfer.bytes > kSmallBytes) {
    filler_.gather(writer_.take_data(transfer.bytes), cursor, transfer.bytes);
  } else {
    cursor.gather(record.small.data(), transfer.bytes);
  }
  record.bytes = transfer.bytes;
  record.envelope.tag = envelope.tag;
  record.envelope.control = envelope.control;
  writer_.publish(Record::Kind::message);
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
  if (record.bytes >= kLeastLentBytes) record.large.source = locate(run.data(), record.bytes);
  if (record.large.source.loan != 0) {
    stream.cursor = ahead;
    return write({Record::Kind::lent_part, record});
  }
  record = {.bytes = std::min(stream.cursor.left(), kPartBytes)};
  filler_.gather(writer_.take_data(record.bytes), stream.cursor, record.bytes);
  write({Record::Kind::part, record});
}

void Connection::hear_pull(uint64_t id, int64_t bytes) {
  const auto found = offered_.find(id);
  if (found == offered_.end() || found->second.pulled || bytes <= 0 || bytes > found->second.transfer->bytes) {
    fail(KEEL_PROTOCOL_ERROR, "the peer pulled what was not offered");
  }
  Offered& offered = found->second;
  streams_.push_back({&offered, SpanCursor(*offered.transfer)});
  streams_.back().cursor.skip(offered.transfer->bytes - bytes);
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
