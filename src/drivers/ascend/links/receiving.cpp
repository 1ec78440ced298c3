#include <keel/link.h>

#include <array>

#include "connection.h"

namespace keel::ascend {
namespace {

constexpr size_t kMostBuffers = 64;  // Of HcclRawImrecvScatter().

void expect(bool holds, const char* otherwise) {
  if (!holds) fail(KEEL_PROTOCOL_ERROR, "the peer sent {}", otherwise);
}

size_t most_buffers() noexcept { return raw().HcclRawImrecvScatter ? kMostBuffers : 1; }

}  // namespace

void Connection::fetch(uint64_t offer, keel_transfer& transfer) {
  std::vector<int64_t> cuts;
  int64_t offset = 0;
  for (size_t i = 0; i < transfer.span_count; offset += transfer.spans[i++].bytes) {
    if (i > 0 && i % most_buffers() == 0) cuts.push_back(offset);
  }
  queue({.kind = Kind::pull, .offer = offer}, cuts);
  pulled_[offer] = &transfer;
  post();
}

void Connection::decline(uint64_t offer) noexcept {
  try {
    queue({.kind = Kind::decline, .offer = offer});
    post();
  } catch (...) {
    failure_ = current_error();
  }
}

// False if no message has come, or HCCL has no room for the request yet.
bool Connection::start_receive() {
  if (!probed_) {
    int found = 0;
    HcclStatus status{};
    raw().HcclRawImprobe(native_, &found, &probed_, &status);
    if (found == 0) probed_ = nullptr;
    if (found == 0) return false;
    raw().HcclRawGetCount(&status, HCCL_DATA_TYPE_INT8, &probed_bytes_);
  }
  std::array<void*, kMostBuffers> buffers{};
  std::array<int, kMostBuffers> counts{};
  size_t count = 0;
  SpanCursor after = cursor_;
  if (awaiting_) {
    expect(probed_bytes_ > 0 && probed_bytes_ <= after.left(), "a part of the wrong size");
    for (int left = probed_bytes_; left > 0; left -= counts[count++]) {
      const std::span<std::byte> piece = after.take(left);
      expect(count < most_buffers(), "a part that runs past a cut");
      buffers[count] = piece.data();
      counts[count] = static_cast<int>(piece.size());
    }
  } else {
    expect(probed_bytes_ > 0 && std::cmp_less_equal(probed_bytes_, sizeof(Frame) + KEEL_MAX_PIECES * sizeof(int64_t)),
           "a frame of the wrong size");
    incoming_.resize(probed_bytes_);
    buffers[count] = incoming_.data();
    counts[count++] = probed_bytes_;
  }
  const HcclResult result =
      count == 1 ? raw().HcclRawImrecv.unchecked(buffers[0], counts[0], HCCL_DATA_TYPE_INT8, &probed_, &receiving_)
                 : raw().HcclRawImrecvScatter.unchecked(buffers.data(), counts.data(), static_cast<int>(count),
                                                        HCCL_DATA_TYPE_INT8, &probed_, &receiving_);
  if (result == HCCL_E_AGAIN) return false;
  if (result != HCCL_SUCCESS) fail(KEEL_PEER_LOST, "HCCL refused to receive, with {}", result);
  probed_ = nullptr;
  cursor_ = after;
  return true;
}

// With no sink, what comes is dropped.
bool Connection::receive(keel_transport_sink* sink) {
  constexpr int kMostAtOnce = 64;
  int ended = 0;
  for (; ended < kMostAtOnce && (receiving_ || start_receive()); ++ended) {
    int count = 0;
    int index = 0;
    HcclStatus status{};
    if (raw().HcclRawTestSome.unchecked(1, &receiving_, &count, &index, &status) != HCCL_SUCCESS) {
      reap(sink);  // What the peer did read counts as sent.
      fail(KEEL_PEER_LOST, "the peer has gone, or cannot be reached");
    }
    if (count == 0) return true;  // The read is under way.
    receiving_ = nullptr;
    if (sink && !awaiting_) hear_frame(*sink);
    if (sink && awaiting_ && cursor_.left() == 0) hear_parts(*sink);
  }
  return ended > 0;
}

keel_transfer& Connection::take_offered(uint64_t offer) {
  const auto node = offered_.extract(offer);
  expect(!node.empty(), "a frame about a message that is not on offer");
  return *node.mapped();
}

void Connection::hear_frame(keel_transport_sink& sink) {
  Frame frame{};
  expect(incoming_.size() >= sizeof frame, "a frame of the wrong size");
  std::memcpy(&frame, incoming_.data(), sizeof frame);
  expect(frame.kind >= Kind::message && frame.kind <= Kind::ping,
         "a frame of an unknown kind, so it does not speak this version of Keel's protocol over HCCL");
  const size_t more = incoming_.size() - sizeof frame;
  expect(frame.kind == Kind::pull ? more % sizeof(int64_t) == 0 : more == 0, "a frame of the wrong size");
  switch (frame.kind) {
    case Kind::message:
      expect(frame.bytes >= 0 && frame.bytes <= kEagerBytes, "a message of the wrong size");
      incoming_.resize(frame.bytes);
      incoming_span_ = {incoming_.data(), frame.bytes};
      cursor_ = SpanCursor({&incoming_span_, 1, frame.bytes});
      awaiting_ = frame;
      break;
    case Kind::offer:
      expect(frame.bytes > kEagerBytes, "an offer of the wrong size");
      // With one number for two, the parts of one could finish the fetch of the other.
      expect(frame.offer == ++last_offer_heard_, "an offer out of turn");
      sink.arrived(&sink, &frame.envelope, frame.bytes, nullptr,
                   reinterpret_cast<void*>(frame.offer));  // NOLINT(performance-no-int-to-ptr)
      break;
    case Kind::pull: {
      std::vector<int64_t> cuts(more / sizeof(int64_t));
      std::copy(incoming_.begin() + sizeof frame, incoming_.end(), reinterpret_cast<std::byte*>(cuts.data()));
      keel_transfer& transfer = take_offered(frame.offer);
      for (int64_t last = 0; const int64_t cut : cuts) {
        expect(cut > last && cut < transfer.bytes, "cuts that are out of order, or outside the message");
        last = cut;
      }
      queue({.kind = Kind::data, .offer = frame.offer});
      queue_parts(transfer, cuts);
      break;
    }
    case Kind::data:
      expect(pulled_.contains(frame.offer), "the parts of a message that was not pulled");
      cursor_ = SpanCursor(*pulled_[frame.offer]);
      awaiting_ = frame;
      break;
    case Kind::decline:
      sink.finished(&sink, &take_offered(frame.offer));
      break;
    case Kind::ping:
      break;
  }
}

void Connection::hear_parts(keel_transport_sink& sink) {
  const Frame frame = std::exchange(awaiting_, std::nullopt).value();
  if (frame.kind == Kind::data) return sink.finished(&sink, pulled_.extract(frame.offer).mapped());
  sink.arrived(&sink, &frame.envelope, frame.bytes, incoming_.data(), nullptr);
}

}  // namespace keel::ascend
