#include <sys/uio.h>

#include "comm/shm/connection.h"

namespace keel::shm {
namespace {

constexpr int64_t kLeastRecordCost = kSliceBytes / 256;
constexpr int64_t kFirstReadBytes = 128 << 10;
constexpr size_t kMostRunsPerRead = 256;

}  // namespace

bool Connection::read_records(keel_transport_sink& sink) {
  int64_t cost = 0;
  for (bool wanted = true; wanted && cost < kSliceBytes && reader_.has_record();) {
    Record record;
    const Record::Kind kind = reader_.read(record);
    wanted = take_record(kind, record, sink);
    if (reader_.release()) wake_peer(Side::kWantsRoomToo);
    cost +=
        std::max(kind == Record::Kind::offer || kind == Record::Kind::pull ? 0 : std::min(record.bytes, kSliceBytes),
                 kLeastRecordCost);
  }
  return cost > 0;
}

bool Connection::take_record(Record::Kind kind, const Record& record, keel_transport_sink& sink) {
  switch (kind) {
    case Record::Kind::message: {
      const bool small = record.bytes >= 0 && record.bytes <= kSmallBytes;
      const std::byte* const data = small ? record.small.data() : reader_.take_data(record.bytes);
      return sink.arrived(&sink, &record.envelope, record.bytes, data, nullptr) != 0;
    }
    case Record::Kind::offer: {
      if (record.bytes <= kEagerBytes) break;
      Offer& offer = offers_.emplace_back(record.large);
      offer.place = std::prev(offers_.end());
      return sink.arrived(&sink, &record.envelope, record.bytes, nullptr, &offer) != 0;
    }
    case Record::Kind::pull:
      hear_pull(record.large.id, record.bytes);
      return true;
    case Record::Kind::part:
    case Record::Kind::lent_part:
      take_part(kind, record, sink);
      return true;
    case Record::Kind::done:
      hear_done(record.large.id, sink);
      return true;
  }
  fail(KEEL_PROTOCOL_ERROR, "the peer wrote a record that makes no sense");
}

void Connection::take_part(Record::Kind kind, const Record& record, keel_transport_sink& sink) {
  if (pulled_.empty() || record.bytes > std::min(pulled_.front().cursor.left(), kSliceBytes)) {
    fail(KEEL_PROTOCOL_ERROR, "the peer sent bytes that were not asked for");
  }
  Fetch& fetch = pulled_.front();
  if (kind == Record::Kind::lent_part) {
    copy_lent(fetch, find_lent(record.large.source, record.bytes), record.bytes);
  } else {
    comm::scatter(fetch.cursor, reader_.take_data(record.bytes), record.bytes,
                  comm::outgrows_caches(fetch.transfer->bytes));
  }
  if (fetch.cursor.left() == 0) finish_first(pulled_, sink);
}

void Connection::copy_lent(Fetch& fetch, const std::byte* source, int64_t bytes) noexcept {
  if (comm::outgrows_caches(fetch.transfer->bytes)) {
    comm::scatter(fetch.cursor, source, bytes, true);
  } else {
    fetch.cursor.scatter(source, bytes);
  }
  fetch.borrowed = true;
  mapped_bytes_ += bytes;
}

const std::byte* Connection::find_lent(const Source& source, int64_t bytes) {
  if (const std::byte* const mapped = borrower_.find(source, bytes)) return mapped;
  read_socket();  // The loan was sent before the record that names it.
  if (const std::byte* const mapped = borrower_.find(source, bytes)) return mapped;
  if (lost_) throw Error(*lost_);
  fail(KEEL_PROTOCOL_ERROR, "the peer named memory that it has not lent");
}

void Connection::fetch(Offer& offer, keel_transfer& transfer) {
  const Fetch fetch{offer.large, &transfer, SpanCursor(transfer)};
  offers_.erase(offer.place);
  if (fetch.large.source.loan != 0 || prefers_kernel(fetch)) {
    direct_.push_back(fetch);
  } else {
    pull(fetch);
  }
}

// Through the ring two cores copy at once, which beats the kernel's one copy. But that takes the sender's core.
bool Connection::prefers_kernel(const Fetch& fetch) const noexcept {
  return may_read_peer_ && fetch.large.source.address != 0 &&
         (peer_->asleep.load(std::memory_order_relaxed) != Side::kAwake || shares_core());
}

void Connection::pull(const Fetch& fetch) {
  pulled_.push_back(fetch);
  post({Record::Kind::pull, {.bytes = fetch.cursor.left(), .large = {fetch.large.id}}});
}

void Connection::decline(Offer& offer) noexcept {
  try {
    post({Record::Kind::done, {.large = {offer.large.id}}});
  } catch (...) {
    lost_ = current_error();
  }
  offers_.erase(offer.place);
}

void Connection::copy_directly(keel_transport_sink& sink) {
  Fetch& fetch = direct_.front();
  if (fetch.large.source.loan != 0) {
    const int64_t whole = fetch.transfer->bytes;
    const int64_t bytes = std::min(fetch.cursor.left(), kSliceBytes);
    copy_lent(fetch, find_lent(fetch.large.source, whole) + (whole - fetch.cursor.left()), bytes);
  } else if (!prefers_kernel(fetch) || !read_peer(fetch)) {
    pull(fetch);
    direct_.pop_front();
    return;
  }
  if (fetch.cursor.left() == 0) finish_first(direct_, sink);
}

// The kernel refuses this for a peer that is not dumpable, and under Yama or a seccomp filter.
bool Connection::read_peer(Fetch& fetch) noexcept {
  const uint64_t address = fetch.large.source.address + (fetch.transfer->bytes - fetch.cursor.left());
  // A sender that has only just offered may be about to wait, and then it can help with the rest.
  const int64_t most = fetch.borrowed ? kSliceBytes : kFirstReadBytes;
  std::array<iovec, kMostRunsPerRead + 1> targets;
  SpanCursor cursor = fetch.cursor;
  size_t count = 0;
  int64_t bytes = 0;
  while (count < kMostRunsPerRead && bytes < most && cursor.left() > 0) {
    const std::span<std::byte> run = cursor.take(most - bytes);
    targets[count++] = {run.data(), run.size()};
    bytes += std::ssize(run);
  }
  uint64_t cookie = ~cookie_;
  targets[count++] = {&cookie, sizeof cookie};
  const std::array<iovec, 2> sources{{{reinterpret_cast<void*>(address), static_cast<size_t>(bytes)},
                                      {reinterpret_cast<void*>(peer_->cookie_address.load()), sizeof cookie}}};
  const ssize_t read = process_vm_readv(channel_->peer_pid(), targets.data(), count, sources.data(), sources.size(), 0);
  if (read != bytes + static_cast<ssize_t>(sizeof cookie) || cookie != cookie_) return may_read_peer_ = false;
  fetch.cursor = cursor;
  fetch.borrowed = true;
  kernel_bytes_ += bytes;
  return true;
}

void Connection::finish_first(std::deque<Fetch>& fetches, keel_transport_sink& sink) {
  const Fetch& fetch = fetches.front();
  // A sender that gave up may have reused its memory during the copy. Writing makes the copy's reads come first.
  if (fetch.borrowed && peer_->gone.fetch_add(0) != 0) fail(KEEL_PEER_LOST, "the peer aborted");
  post({Record::Kind::done, {.large = {fetch.large.id}}});
  sink.finished(&sink, fetch.transfer);
  fetches.pop_front();
}

}  // namespace keel::shm
