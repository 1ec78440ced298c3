// The fuzzer as the peer of a transport plugin's connection. It stands in for the rest of Keel too, and calls the
// plugin's table itself, so a round has one thread.
#pragma once

#include <keel/transport.h>

#include <list>
#include <set>
#include <vector>

#include "spoil.h"

namespace keel::fuzz {

inline constexpr std::byte kFilling{0x6B};

// One of those that were built with the fuzzer.
const keel_transport &built_transport(const char *name);

// Each span is an allocation of its own, and is freed as the transfer finishes, so any stray access is caught.
struct Parcel : keel_transfer {
  Parcel(int64_t total, int64_t pieces, std::byte filling);
  void finish();

  std::list<std::vector<std::byte>> memory;
  std::vector<keel_span> list;
  bool finished = false, filled = false;
};

class TransportPeer : keel_transport_sink {
 public:
  TransportPeer(const TransportPeer &) = delete;
  TransportPeer &operator=(const TransportPeer &) = delete;

 protected:
  explicit TransportPeer(const keel_transport &transport);
  virtual ~TransportPeer();

  // Lets Keel work, and takes what it has sent. Gives whether anything happened.
  virtual bool pump() = 0;
  // Keel's half of that.
  bool progress();

  // After damage, what is awaited may never come.
  bool await(const auto &has_come) {
    for (int quiet = 0; !has_come(); quiet = pump() ? 0 : quiet + 1) {
      if (ended_ || (has_struck() && quiet > 4)) return false;
    }
    return true;
  }

  // These have Keel start a transfer.
  Parcel &start_send(int64_t bytes, int64_t pieces);
  Parcel &start_fetch(void *offer, int64_t bytes, int64_t pieces);

  // These judge a message that has been said, and the conversation so far.
  void require_message(const std::vector<std::byte> &body);
  void require_fetched(const Parcel &parcel);
  void require_unbroken() const;

  void *theirs_ = nullptr;
  bool ended_ = false;
  // Of the last arrival.
  int64_t arrived_bytes_ = -1;
  void *offer_ = nullptr;

 private:
  static int32_t note_arrival(keel_transport_sink *sink, const keel_envelope *envelope, int64_t bytes, const void *data,
                              void *offer);

  const keel_transport &transport_;
  std::list<Parcel> parcels_;
  std::vector<std::byte> message_;
  std::set<void *> offers_;
};

}  // namespace keel::fuzz
