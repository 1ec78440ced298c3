#include "peer.h"

#include <algorithm>

#include "checks.h"
#include "comm/transport_plugins.h"

namespace keel::fuzz {

const keel_transport &built_transport(const char *name) {
  setenv("KEEL_PLUGIN_PATH", KEEL_BUILT_PLUGINS, 1);
  const keel_transport *found = nullptr;
  require_ok(guard([&] { found = &find_transport_plugin(name); }));
  return *found;
}

Parcel::Parcel(int64_t total, int64_t pieces, std::byte filling) {
  for (int64_t i = 0; i < pieces; ++i) {
    auto &piece = memory.emplace_back(total * (i + 1) / pieces - total * i / pieces, filling);
    list.push_back({piece.data(), std::ssize(piece)});
  }
  static_cast<keel_transfer &>(*this) = {list.data(), list.size(), total};
}

void Parcel::finish() {
  require(!std::exchange(finished, true), "a transfer finished twice");
  filled =
      std::ranges::all_of(memory, [](auto &piece) { return piece.front() == kFilling && piece.back() == kFilling; });
  memory.clear();
}

TransportPeer::TransportPeer(const keel_transport &transport)
    : keel_transport_sink{sizeof(keel_transport_sink), note_arrival,
                          [](keel_transport_sink *, keel_transfer *ended) { static_cast<Parcel *>(ended)->finish(); }},
      transport_(transport) {}

TransportPeer::~TransportPeer() {
  if (theirs_) transport_.destroy(theirs_);
}

int32_t TransportPeer::note_arrival(keel_transport_sink *sink, const keel_envelope * /*envelope*/, int64_t bytes,
                                    const void *data, void *offer) {
  auto &self = *static_cast<TransportPeer *>(sink);
  require(!offer || self.offers_.insert(offer).second, "two offers have one name");
  const auto *const first = static_cast<const std::byte *>(data);
  self.message_.assign(first, offer ? first : first + bytes);
  self.arrived_bytes_ = bytes;
  self.offer_ = offer;
  return 1;
}

bool TransportPeer::progress() {
  int32_t state = KEEL_TRANSPORT_IDLE;
  if (const keel_status status = transport_.progress(theirs_, this, &state); !accepted(status)) {
    require(status == KEEL_PEER_LOST || status == KEEL_PROTOCOL_ERROR, keel_status_name(status));
    ended_ = true;
  }
  return state == KEEL_TRANSPORT_MOVED;
}

Parcel &TransportPeer::start_send(int64_t bytes, int64_t pieces) {
  Parcel &parcel = parcels_.emplace_back(bytes, pieces, kFilling);
  const keel_envelope envelope{};
  int32_t at_once = 0;
  require_ok(transport_.send(theirs_, &envelope, &parcel, &at_once));
  if (at_once) parcel.finish();
  return parcel;
}

Parcel &TransportPeer::start_fetch(void *offer, int64_t bytes, int64_t pieces) {
  Parcel &parcel = parcels_.emplace_back(bytes, pieces, std::byte{0});
  int32_t at_once = 0;
  require_ok(transport_.fetch(theirs_, offer, &parcel, &at_once));
  if (at_once) parcel.finish();
  return parcel;
}

void TransportPeer::require_message(const std::vector<std::byte> &body) {
  await([&] { return arrived_bytes_ >= 0; });
  require(message_ == body || has_struck(), "a message has changed");
}

void TransportPeer::require_fetched(const Parcel &parcel) {
  await([&] { return parcel.finished; });
  require(parcel.filled || has_struck(), "a large message has changed");
}

void TransportPeer::require_unbroken() const {
  require(!ended_ || has_struck(), "a faultless peer was dropped");
  if (!ended_) reach(has_struck() ? "unharmed" : "faultless");
}

}  // namespace keel::fuzz
