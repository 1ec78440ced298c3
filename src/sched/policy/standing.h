// All that a policy may know of a queue, and what it answers. Nothing in this folder reads a clock or takes a lock.
// It is all integers, since it runs on callers' threads, which may trap floating-point exceptions.
#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <optional>

namespace keel {

inline constexpr int64_t kNever = INT64_MAX;
// The device time that makes a turn. A switch costs about 50 µs, and a share is exact to within a turn.
inline constexpr int64_t kTurnNs = 5'000'000;
// Shares and floors count millionths.
inline constexpr int64_t kWhole = 1'000'000;
inline constexpr int64_t kLeastShare = kWhole / 100;
inline constexpr int64_t kMostShare = 10'000 * kWhole;

// Device time, as a share counts it.
int64_t virtual_ns(int64_t ns, int64_t share);

// What a queue asks for just now, with what it has inherited.
struct Urgency {
  int32_t priority = 0;
  int64_t share = kWhole;
  int64_t due = kNever;
  int64_t floor = 0;

  // Inheriting this changes nothing.
  static constexpr Urgency none() { return {.priority = INT32_MIN, .share = 0}; }

  void inherit(const Urgency& lender) {
    priority = std::max(priority, lender.priority);
    share = std::min(share + lender.share, kMostShare);
    due = std::min(due, lender.due);
    floor = std::max(floor, lender.floor);
  }
  bool operator==(const Urgency&) const = default;
};

// What a queue has had while others wanted the device too. The public fields move only when a turn ends.
class Account {
 public:
  int64_t last_turn = 0;     // When the latest one ended.
  int64_t virtual_time = 0;  // Device time, divided by the share.
  int64_t floor_at = 0;      // From when it has had less than its floor.

  [[nodiscard]] int64_t turn_left() const { return kTurnNs - turn_ns_; }
  [[nodiscard]] int64_t left_at() const { return left_at_; }

  // True if that ends a turn.
  bool charge(int64_t ns, const Urgency& urgency, int64_t now);
  // Time that nobody else wanted is free.
  void run_alone(const Urgency& urgency, int64_t now);

  // What it used on meaner terms does not hold it back on better ones.
  void change_terms(const Urgency& before, const Urgency& after, std::optional<int64_t> pace, int64_t now);

  // It has been chosen for a launch, perhaps while an earlier one is still in the device.
  void note_launch(bool behind_another) {
    earlier_gain_ = behind_another ? gain_ : 0;
    gain_ = 0;
  }

  // An absence neither earns credit nor loses it. The pace is the virtual time of the first other in line, if any.
  void leave(std::optional<int64_t> pace, int64_t now);
  [[nodiscard]] bool is_new() const { return left_at_ < 0; }
  void rejoin(const Urgency& urgency, std::optional<int64_t> pace, int64_t now);
  // Nobody is fairly ahead by more than a turn, or than its latest launches took. More is left over from other company.
  void limit_lead(const Urgency& urgency, int64_t pace);

 private:
  int64_t turn_ns_ = 0;
  int64_t turn_step_ = 0;  // Of virtual time, in finer units.
  int64_t gain_ = 0;       // Of virtual time, since its latest launch began, and during the one before.
  int64_t earlier_gain_ = 0;
  int64_t lag_ = 0;       // How far behind the pace it was on leaving.
  int64_t left_at_ = -1;  // It has never been here.
};

// The lower goes first, and interrupts a higher one at once. Equals in tier take turns, if their order moves.
struct Rank {
  int64_t tier = 0;
  int64_t order = 0;

  auto operator<=>(const Rank&) const = default;
};

struct Verdict {
  Rank rank;
  int64_t until = kNever;  // The policy is asked again then, and whenever the urgency or the account changes.
};

struct Policy {
  const char* name;
  Verdict (*judge)(const Urgency& urgency, const Account& account, int64_t now);
};

}  // namespace keel
