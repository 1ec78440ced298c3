#include "sched/policy/standing.h"

namespace keel {
namespace {

constexpr int64_t kLongestNs = INT64_MAX / 4 / kWhole;  // Over half an hour. A longer time counts as this.
constexpr int64_t kFine = 1000;                         // So that a brief launch at a large share still counts.

// How long a queue with this floor can be left waiting after so much device time.
int64_t rest_after(int64_t ns, int64_t floor) {
  return floor > 0 ? std::min(ns, kLongestNs) * (kWhole - floor) / floor : 0;
}

}  // namespace

int64_t virtual_ns(int64_t ns, int64_t share) { return std::min(ns, kLongestNs) * kWhole / share; }

bool Account::charge(int64_t ns, const Urgency& urgency, int64_t now) {
  turn_ns_ += ns;
  turn_step_ += virtual_ns(ns, urgency.share / kFine);
  if (turn_ns_ < kTurnNs) return false;

  last_turn = now;
  gain_ += turn_step_ / kFine;
  virtual_time += turn_step_ / kFine;
  // Counting from when the turn was owed makes up for one that began late.
  const int64_t rest = rest_after(turn_ns_, urgency.floor);
  floor_at = std::clamp(floor_at + turn_ns_ + rest, now + rest / 2, now + rest);
  turn_ns_ = 0;
  turn_step_ = 0;
  return true;
}

void Account::run_alone(const Urgency& urgency, int64_t now) { floor_at = now + rest_after(kTurnNs, urgency.floor); }

void Account::change_terms(const Urgency& before, const Urgency& after, std::optional<int64_t> pace, int64_t now) {
  if (after.floor > before.floor) floor_at = std::min(floor_at, now + rest_after(kTurnNs, after.floor));
  if (after.share <= before.share) return;
  gain_ = earlier_gain_ = 0;
  turn_step_ = std::min(turn_step_, virtual_ns(turn_ns_, after.share / kFine));
  if (pace) limit_lead(after, *pace);
}

void Account::leave(std::optional<int64_t> pace, int64_t now) {
  left_at_ = now;
  if (pace) lag_ = std::max<int64_t>(*pace - virtual_time, 0);
}

void Account::rejoin(const Urgency& urgency, std::optional<int64_t> pace, int64_t now) {
  if (is_new()) last_turn = now;
  const int64_t rested = now + rest_after(kTurnNs, urgency.floor);
  floor_at = is_new() ? rested : std::max(floor_at, std::min(floor_at + (now - left_at_), rested));
  if (!pace) return;
  virtual_time = std::max(virtual_time, *pace - lag_);
  limit_lead(urgency, *pace);
}

void Account::limit_lead(const Urgency& urgency, int64_t pace) {
  virtual_time = std::min(virtual_time, pace + std::max(gain_ + earlier_gain_, virtual_ns(kTurnNs, urgency.share)));
}

}  // namespace keel
