// What lies on a board. Any change here, or to a Claim, needs a new kBoardVersion.
//
// Nothing on it is trusted or needed: every value is sealed and expires, and its owner writes it again and again.
#pragma once

#include "base/fixed_text.h"
#include "sched/domain/sealed.h"
#include "sched/policy/claim.h"

namespace keel {

inline constexpr uint32_t kBoardVersion = 1;
inline constexpr size_t kSeats = 256;
inline constexpr size_t kRows = 128;
inline constexpr size_t kYieldWords = 16;
// A member that has written nothing for so long is stopped or dead.
inline constexpr int64_t kPresenceNs = 1'000'000'000;

struct Presence {
  int64_t until = 0;
  uint64_t processor = 0;  // A hash of its name.
  int64_t pid = 0;
  int64_t policy = 0;  // The one that it asks for: 1 and up, or 0 for any.
  Claim claim;
};

// In the order of Terms.
using BoardTerms = std::array<int64_t, 4>;

struct Row {
  int64_t reported_at = 0;
  int64_t id = 0;
  BoardTerms terms{};  // With its process's applied.
  int64_t state = 0;
  int64_t pending = 0;
  int64_t completed = 0;
  int64_t interruptions = 0;
  int64_t device_ns = 0;
  int64_t waiting_ns = 0;
  FixedText<64> name;
};

struct Report {
  int64_t reported_at = 0;
  int64_t answers = 0;  // The latest `report_wanted` that it has seen.
  int64_t pid = 0;
  BoardTerms terms{};
  int64_t policy = 0;  // The one that it follows.
  int64_t suspended = 0;
  int64_t device_ns = 0;
  int64_t queue_count = 0;
  FixedText<16> command;
  FixedText<64> device;
};

struct Mail {
  static constexpr int64_t kUnchanged = INT64_MIN;

  int64_t until = 0;  // Its sender keeps it fresh while waiting for the answer.
  int64_t number = 0;
  int64_t pid = 0;
  int64_t queue = 0;  // 0 is the whole process.
  BoardTerms terms{kUnchanged, kUnchanged, kUnchanged, kUnchanged};
  int64_t suspended = kUnchanged;
};

struct Answer {
  int64_t number = 0;
  int64_t status = 0;
};

// One process's place, for one processor. A lock on a byte of the board's file says whose it is.
struct Seat {
  alignas(64) Sealed<Presence> presence;
  alignas(64) uint32_t yield[kYieldWords];  // Its launches read these, and rivals set them.
  alignas(64) std::atomic<uint32_t> bell;   // Its keeper sleeps on this.
  std::atomic<int64_t> report_wanted;
  Sealed<Mail> mail;
  Sealed<Answer> answer;
  Sealed<Report> report;
};

struct BoardMemory {
  std::atomic<uint64_t> token;       // As in the file, which may otherwise name memory that has since been reused.
  std::atomic<uint64_t> seats_used;  // Each member keeps this past its own seat.
  Seat seats[kSeats];
  Sealed<Row> rows[kSeats][kRows];
};

}  // namespace keel
