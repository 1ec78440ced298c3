// The part of a connection that reads frames, and checks them.
#include "base/error.h"
#include "connection.h"

namespace keel::ucx {
namespace {

void expect(bool holds, const char* otherwise) {
  if (!holds) fail(KEEL_PROTOCOL_ERROR, "the peer sent {}", otherwise);
}

template <class Map>
auto& find_offer(Map& offers, uint64_t number) {
  const auto found = offers.find(number);
  expect(found != offers.end(), "a frame about a message that is not on offer");
  return found->second;
}

}  // namespace

ucs_status_t Connection::receive(void* self, void* data, size_t bytes, unsigned /*flags*/) noexcept {
  auto& connection = *static_cast<Connection*>(self);
  try {
    if (!connection.failure_) connection.take_frames({static_cast<const std::byte*>(data), bytes});
  } catch (...) {
    connection.failure_ = std::current_exception();
  }
  return UCS_OK;
}

void Connection::take_frames(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    Header header{};
    expect(bytes.size() >= sizeof header, "part of a header");
    std::memcpy(&header, bytes.data(), sizeof header);
    bytes = bytes.subspan(sizeof header);
    expect(header.bytes <= bytes.size() && header.bytes <= kMostFrameBytes, "a frame of the wrong size");
    take_frame(header, bytes.data());
    bytes = bytes.subspan(header.bytes);
  }
}

void Connection::take_frame(const Header& header, const std::byte* bytes) {
  switch (header.kind) {
    case Kind::message:
      sink_->arrived(sink_, &header.envelope, header.bytes, bytes, nullptr);
      return;
    case Kind::offer:
      expect(static_cast<int64_t>(header.number) > kEagerBytes, "an offer of the wrong size");
      sink_->arrived(sink_, &header.envelope, static_cast<int64_t>(header.number), nullptr,
                     reinterpret_cast<void*>(++offers_taken_));  // NOLINT(performance-no-int-to-ptr): only a name.
      return;
    case Kind::fetch:
      start_moving(find_offer(offered_, header.number), header, bytes);
      return;
    case Kind::data: {
      SpanCursor& unfilled = find_offer(fetched_, header.number).unfilled;
      expect(header.bytes <= unfilled.left(), "more than it had offered");
      unfilled.scatter(bytes, header.bytes);
      return;
    }
    case Kind::done: {
      const Fetched& fetched = find_offer(fetched_, header.number);
      expect(fetched.asked && fetched.unfilled.left() == 0, "less than it had offered");
      frames_.push_back({{Kind::release, 0, header.number}});
      sink_->finished(sink_, fetched.transfer);
      fetched_.erase(header.number);
      return;
    }
    case Kind::release: {
      const Offered& offered = find_offer(offered_, header.number);
      expect(offered.stage != Offered::Stage::moving, "a receipt for a message that is still moving");
      sink_->finished(sink_, offered.transfer);
      offered_.erase(header.number);
      return;
    }
  }
  expect(false, "a frame of an unknown kind");
}

void Connection::start_moving(Offered& offered, const Header& header, const std::byte* bytes) {
  expect(offered.stage == Offered::Stage::waiting && header.bytes % sizeof(Place) == 0, "a fetch that is not valid");
  int64_t unplaced = offered.unsent.left();
  for (size_t at = 0; at < header.bytes; at += sizeof(Place)) {
    Place& place = offered.places.emplace_back();
    std::memcpy(&place, bytes + at, sizeof place);
    expect(place.bytes > 0 && place.bytes <= unplaced, "a fetch of the wrong size");
    unplaced -= place.bytes;
  }
  expect(offered.places.empty() || unplaced == 0, "a fetch of the wrong size");
  moving_.push_back(header.number);
  offered.stage = Offered::Stage::moving;
}

}  // namespace keel::ucx
