// What the two sides of a `shm:` link share: one segment with a ring each way, and packets on a socket. The peer can
// write anything anywhere in it at any moment, so a value is copied out, then checked, then used.
#pragma once

#include <keel/transport.h>

#include <array>
#include <atomic>
#include <cstddef>

namespace keel::shm {

inline constexpr uint64_t kLayoutVersion = 0x6B65'656C'6C6B'0001;  // "keellk", and a version.
inline constexpr int64_t kLine = 64;
inline constexpr uint64_t kSlots = 512;
inline constexpr int64_t kDataBytes = 1 << 20;
inline constexpr int64_t kEagerBytes = 64 << 10;
inline constexpr int64_t kPartBytes = 32 << 10;
inline constexpr int64_t kSliceBytes = 1 << 20;  // What one step copies at most, so that a wait can see its deadline.
inline constexpr int64_t kSmallBytes = 32;

// What a message takes of a ring's data.
constexpr int64_t message_data_bytes(int64_t bytes) { return bytes > kSmallBytes ? bytes : 0; }

// Where bytes of the sender's lie.
struct Source {
  uint64_t loan;     // The id of a segment that it has lent; or 0.
  uint64_t offset;   // In that segment.
  uint64_t address;  // In its own address space; or 0 if the bytes do not lie together.
};

struct Record {
  enum class Kind : uint32_t {
    message = 1,  // Its bytes are in `small`, or else next in the ring's data.
    offer,        // A large message, which is known by `id` from here on.
    pull,         // Asks for an offer's last `bytes` as parts. Pulls are served in order.
    part,         // The next bytes of a pulled offer, in the ring's data.
    lent_part,    // The same, at `source`.
    done,         // The offer's memory is no longer needed.
  };
  struct Large {
    uint64_t id;
    Source source;
  };

  int64_t bytes;
  keel_envelope envelope;
  union {
    Large large;
    std::array<std::byte, kSmallBytes> small;
  };
};

// A small message and the news that it is there cross between cores as one cache line.
struct alignas(kLine) Slot {
  std::atomic<uint32_t> lap;  // How often it has been written.
  Record::Kind kind;
  Record record;
};
static_assert(sizeof(Slot) == kLine);

// Cores fetch lines in pairs, so what different sides write is two lines apart.
struct Ring {
  alignas(2 * kLine) std::atomic<uint64_t> slots_read;
  std::atomic<uint64_t> data_read;
  alignas(2 * kLine) std::array<Slot, kSlots> slots;
  alignas(4096) std::array<std::byte, kDataBytes> data;
};

// Read at every step and seldom written, so it stays in both cores' caches.
struct alignas(2 * kLine) Side {
  static constexpr uint32_t kAwake = 0;
  static constexpr uint32_t kWantsRecords = 1;
  static constexpr uint32_t kWantsRoomToo = 2;

  std::atomic<uint32_t> asleep;  // The peer clears it, and then sends a bell.
  std::atomic<uint32_t> mail;    // The peer sets it after any other packet.
  std::atomic<uint32_t> gone;    // Offered memory may be in use for something else.
  std::atomic<uint32_t> cpu;     // Where it last ran, plus 1.
  std::atomic<uint64_t> cookie_address;
};

// Index 0 is the side that connected, which makes the segment.
struct Shared {
  uint64_t version;
  uint64_t cookie;  // Random. Whoever has it at `cookie_address` is the peer, and not a later process with its id.
  std::array<Side, 2> sides;
  std::array<Ring, 2> rings;  // By writer.
};

struct Packet {
  enum class Kind : uint64_t {
    segment = kLayoutVersion,  // Comes first, with the descriptor of a Shared.
    bell,
    lend,    // With the descriptor of segment `loan`, which has `bytes`.
    recall,  // That segment has been freed.
  };
  Kind kind;
  uint64_t loan;
  int64_t bytes;
};

}  // namespace keel::shm
