// What the ranks of a group write for each other.
//
// They go through rounds, in each of which every rank writes one letter and reads everyone else's. A rank writes at
// most kLead rounds ahead of its reading, so the letters that it has seen prove that a slot is free, and nothing is
// acknowledged.
#pragma once

#include <keel/base.h>

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace keel::comm {

inline constexpr uint64_t kGroupMagic = 0x7075'6F72'676C'656B;  // "kelgroup"
inline constexpr uint64_t kGroupVersion = 1;

inline constexpr uint32_t kLead = 4;
inline constexpr uint32_t kSlots = 2 * kLead;
inline constexpr size_t kTextBytes = 448;

enum class Delivery : uint8_t {
  enclosed,  // In this round's letters and the following ones.
  window,    // In place, in memory that the reader has mapped.
  failure,   // Between machines: the group has failed with `status`, and `text` says why.
};

// Bytes of a source or a target.
struct Range {
  int64_t offset = 0;
  int64_t bytes = 0;
  bool operator==(const Range&) const = default;
};

// Its enclosures follow it: one for all readers, or one for each other rank. Only a pass's first letter has more than
// `round`, `cpu` and data.
struct alignas(64) Letter {
  static constexpr int64_t kBriefBytes = 32;

  char text[kTextBytes];  // Read only when signatures differ.

  // One cache line, so that a brief collective costs one miss.
  uint32_t round;  // Written last.
  int16_t cpu;
  Delivery delivery;
  uint8_t status;
  uint64_t signature;
  int64_t rounds;    // That the writer needs for this pass.
  uint64_t balance;  // Where parts are unequal, those of all ranks add up to 0 if each expects what it is sent.
  union {
    std::byte brief[kBriefBytes];  // In place of the first enclosure.
    struct {
      uint64_t window;
      int64_t offset;
    } place;
  };
};
static_assert(sizeof(Letter) == kTextBytes + 64);

// Its data follows it.
struct alignas(64) Enclosure {
  Range part;  // Where parts are unequal: the reader's, in the writer's source.
};

// The start of a rank's segment. Its slots follow.
struct alignas(4096) Desk {
  uint64_t magic;
  uint64_t version;
  std::atomic<uint32_t> left;

  alignas(64) std::atomic<uint32_t> bell;
  std::atomic<int32_t> sleepers;  // Threads that any ring concerns.
  std::atomic<int32_t> awaits;    // One more than the local rank whose letter a thread sleeps for, or 0.

  // Only the first local rank's are used, and they stand for the machine.
  alignas(64) std::atomic<int32_t> letter_sleepers;
  alignas(64) std::atomic<uint32_t> failing;
  std::atomic<keel_status> failure;  // Set once `failure_text` is whole.
  char failure_text[kTextBytes];
};

}  // namespace keel::comm
