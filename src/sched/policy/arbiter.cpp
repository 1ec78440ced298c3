#include "sched/policy/arbiter.h"

#include <utility>

#include "sched/policy/window.h"

namespace keel {
namespace {

// One quick return may be chance.
constexpr int32_t kBriskReturns = 2;

}  // namespace

void Arbiter::reserve(size_t count) {
  ranks_.reserve(count);
  timers_.reserve(count);
  const size_t most = count + window_ + kMostBrief;
  if (holders_.capacity() < most) holders_.reserve(2 * most);
}

void Arbiter::set_process_share(int64_t share) {
  if (share > std::exchange(process_share_, share))
    account_.change_terms({.share = kLeastShare}, process_urgency(best().urgency), {}, now_);
}

void Arbiter::set_keenest(int32_t priority, int64_t deadline_ns) {
  top_priority_ = priority;
  least_deadline_ns_ = deadline_ns;
}

void Arbiter::judge(Contender& contender) {
  contender.verdict = policy_->judge(contender.urgency, contender.account, now_);
  ranks_.set(contender, contender.verdict.rank);
  if (contender.verdict.until > now_ && contender.verdict.until != kNever) {
    timers_.set(contender, contender.verdict.until);
  } else {
    timers_.erase(contender);
  }
}

void Arbiter::charge(Contender& contender, int64_t ns) {
  if (contested_) {
    if (!contender.account.charge(ns, contender.urgency, now_)) return;
  } else {
    contender.account.run_alone(contender.urgency, now_);
    if (contender.urgency.floor == 0) return;
  }
  if (contender.contends()) judge(contender);
}

void Arbiter::charge_process(const Urgency& urgency, int64_t ns) {
  if (first_rival_) account_.charge(ns, process_urgency(urgency), now_);
}

void Arbiter::advance(int64_t now) {
  const int64_t elapsed = now - now_;
  if (elapsed <= 0) return;
  now_ = now;
  if (!holders_.empty()) {
    // A member is told the time more often than once a lease, and so is a contested host, unless it has been stopped.
    const bool was_stopped = elapsed > kLeaseNs && (window_ == 0 || !rivals_.empty());
    const int64_t charged = !was_stopped ? elapsed : rivals_.empty() ? kLeaseNs : kTurnNs;
    for (Contender* holder : std::span(holders_).first(window_ > 0 ? 1 : holders_.size())) {
      holder->device_ns += elapsed;
      charge(*holder, charged);
      if (contested_) virtual_clock_ += virtual_ns(charged, total_share_);
    }
    device_ns_ += elapsed;
    charge_process(holders_.front()->urgency, charged);
  }
  while (next_timer() <= now_) judge(*timers_.top()->item);
}

std::optional<int64_t> Arbiter::pace() const {
  return ranks_.top() ? std::optional(ranks_.top()->item->account.virtual_time) : std::nullopt;
}

void Arbiter::enter(Contender& contender) {
  const int64_t away = now_ - contender.account.left_at();
  const bool brisk = contender.account.left_at() >= 0 && away < kGraceNs;
  contender.brisk_returns = brisk ? std::min(contender.brisk_returns + 1, kBriskReturns) : 0;
  if (expected_.who == &contender) {
    if (brisk) {  // The device was kept for it, so the gap was its own time.
      charge(contender, away);
      charge_process(contender.urgency, away);
      contender.account.leave(pace(), now_);
    }
    stop_anticipating();
  }
  capacity_ = contender.capacity;
  const bool is_new = contender.account.is_new();
  if (is_new) contender.account.virtual_time = virtual_clock_;
  contender.account.rejoin(contender.urgency, pace(), now_);
  if (is_new) virtual_clock_ = contender.account.virtual_time;
  total_share_ += contender.urgency.share;
}

void Arbiter::change_urgency(Contender& contender, const Urgency& urgency) {
  const Urgency before = std::exchange(contender.urgency, urgency);
  if (contender.contends()) total_share_ += urgency.share - before.share;
  if (urgency.share <= before.share && urgency.floor <= before.floor) return;
  contender.account.change_terms(before, urgency, pace(), now_);
  account_.change_terms(process_urgency(before), process_urgency(urgency), {}, now_);
}

void Arbiter::update(Contender& contender, const Urgency& urgency, bool wants) {
  change_urgency(contender, urgency);
  contender.wants = wants;
  if (decision_.leader == &contender) decision_ = {};
  contender.waited_ns = contender.waiting_ns(now_);
  contender.waits = wants && contender.holds == 0;
  contender.waiting_since = now_;
  if (wants || contender.holds > 0) {
    if (!contender.contends()) enter(contender);
    return judge(contender);
  }
  if (contender.contends()) {
    ranks_.erase(contender);
    timers_.erase(contender);
    total_share_ -= urgency.share;
    contender.account.leave(pace(), now_);
  }
  contender.verdict = policy_->judge(urgency, contender.account, now_);
}

void Arbiter::begin(Contender& contender) {
  contender.account.note_launch(contender.holds > 0);
  account_.note_launch(!holders_.empty());
  holders_.push_back(&contender);
  ++contender.holds;
  contender.launching = true;
  contender.launch_until = Contender::kUnset;
  launching_width_ += contender.width;
}

void Arbiter::issued(Contender& contender, bool is_brief) {
  if (is_brief) ++contender.brief_holds;
  contender.launching = false;
  launching_width_ -= contender.width;
}

void Arbiter::finished(Contender& contender, bool was_brief) {
  if (was_brief) --contender.brief_holds;
  holders_.erase(std::ranges::find(holders_, &contender));
  --contender.holds;
}

bool Arbiter::anticipate(const Contender& contender, const Urgency& urgency) {
  const int64_t until = contender.account.left_at() + kGraceNs;
  if (contender.contends() || contender.brisk_returns < kBriskReturns || until <= now_) return false;
  const Rank rank = policy_->judge(urgency, contender.account, now_).rank;
  if (expected_.until > now_ && expected_.who != &contender && expected_.rank < rank) return false;
  expected_ = {&contender, urgency, rank, contender.width, until};
  return true;
}

int64_t Arbiter::tier_of(const Urgency& urgency, const Account& account) const {
  return policy_->judge(urgency, account, now_).rank.tier;
}

Urgency Arbiter::process_urgency(Urgency urgency) const {
  urgency.share = std::clamp((urgency.share / 1000) * (process_share_ / 1000), kLeastShare, kMostShare);
  return urgency;
}

Rank Arbiter::process_rank(const Urgency& urgency, int64_t tier) const {
  return {tier, policy_->judge(process_urgency(urgency), account_, now_).rank.order};
}

// The most urgent that is here or expected. Its `until` is 0 if there is none.
Arbiter::Expected Arbiter::best() const {
  const bool expecting = expected_.until > now_;
  if (!ranks_.top()) return expecting ? expected_ : Expected{};
  const Contender& first = *ranks_.top()->item;
  if (expecting && expected_.rank.tier < first.verdict.rank.tier) return expected_;
  return {&first, first.urgency, first.verdict.rank, first.holds > 0 ? 0 : first.width, now_ + kLeaseNs};
}

void Arbiter::observe(std::span<const Claim> rivals) {
  rivals_ = rivals;
  first_rival_ = nullptr;
  for (const Claim& rival : rivals) {
    if (rival.holds(now_) && (!first_rival_ || rival.rank < first_rival_->rank)) first_rival_ = &rival;
  }
  const Expected own = best();
  const Urgency urgency = process_urgency(own.urgency);
  const std::optional<int64_t> pace = first_rival_ ? std::optional(first_rival_->virtual_time) : std::nullopt;
  if (own.who && !claiming_) account_.rejoin(urgency, pace, now_);
  if (own.who && pace) account_.limit_lead(urgency, *pace);
  claiming_ = own.who != nullptr;
  if (claiming_) account_.leave(pace, now_);  // For all that is known, this is the last of it.
}

Claim Arbiter::claim() const {
  Claim claim{.top_priority = top_priority_, .least_deadline_ns = least_deadline_ns_};
  const Expected own = best();
  if (!own.who) return claim;
  claim.lease_until = own.until;
  claim.rank = process_rank(own.urgency, own.rank.tier);
  claim.virtual_time = account_.virtual_time;
  claim.width = own.width;
  claim.last_tier = own.rank.tier;
  for (const Contender* holder : holders_) {
    claim.running_width += holder->width;
    claim.last_tier = std::max(claim.last_tier, holder->verdict.rank.tier);
    if (holder->verdict.rank.tier == own.rank.tier) claim.width += holder->width;
    if (holder->launching && holder->launch_until == kNever) claim.bounded = 0;
  }
  if (decision_.alarm != kNever) claim.looks_at = decision_.alarm;
  return claim;
}

// What is kept for others that are not among the contenders.
Arbiter::Obstacle Arbiter::ahead_of(const Contender& contender) const {
  Obstacle obstacle;
  const auto add = [&](int64_t width, int64_t until) {
    obstacle = {obstacle.width + width, std::min(obstacle.until, until)};
  };
  if (expected_.until > now_ && expected_.rank < contender.verdict.rank) add(expected_.width, expected_.until);
  if (!first_rival_) return obstacle;
  const Rank rank = process_rank(contender.urgency, contender.verdict.rank.tier);
  for (const Claim& rival : rivals_) {
    // In a tie, whoever has the device keeps it.
    const bool ahead = rival.rank < rank || (rival.rank == rank && rival.running_width > 0 && holders_.empty());
    // A launch behind an equal's that cannot be stopped would be charged for the time that it only waited.
    const bool finishing = window_ > 0 && rival.rank.tier == rank.tier && rival.running_width > 0 && holders_.empty();
    if (rival.holds(now_) && (ahead || finishing)) add(rival.width, rival.lease_until);
  }
  return obstacle;
}

// The window is to keep the device busy, so brief launches do not count. Nor need urgent work wait for room behind less
// urgent launches, which a device may well run beside it.
bool Arbiter::has_room_for(const Contender& leader) const {
  if (window_ == 0) return true;
  const auto is_outranked = [&](const Contender* holder) {
    return holder->verdict.rank.tier > leader.verdict.rank.tier;
  };
  const size_t uncounted = contested_ ? std::ranges::count_if(holders_, is_outranked) : leader.brief_holds;
  if (holders_.size() < window_ + std::min(uncounted, window_)) return true;
  // A long run of brief ones is only for a queue that no other could have to wait behind.
  return !contested_ && holders_.size() < window_ + std::min(uncounted, kMostBrief) && !may_be_outranked(leader);
}

void Arbiter::decide() {
  const bool expecting = expected_.until > now_;
  contested_ = ranks_.size() + (expecting ? 1 : 0) > 1 || first_rival_ != nullptr;
  Contender* const leader = ranks_.first([](const Contender& contender) { return contender.wants; });
  decision_ = {leader};
  if (const Contender* holder = holders_.empty() ? nullptr : holders_.front()) {
    const int64_t tier = holder->verdict.rank.tier;
    const bool has_equal = (leader && leader != holder && leader->verdict.rank.tier == tier) ||
                           (first_rival_ && first_rival_->rank.tier == tier);
    if (has_equal) equals_until_ = now_ + kLeaseNs;
  }
  if (!leader) return;
  const Obstacle obstacle = ahead_of(*leader);
  const int64_t taken = launching_width_ + obstacle.width;
  const bool fits = taken == 0 || taken + leader->width <= leader->capacity;
  decision_.may_launch = fits && has_room_for(*leader);
  if (!fits && obstacle.width > 0) {
    decision_.alarm = std::min({obstacle.until, next_timer(), look_again_by_ > now_ ? look_again_by_ : kNever});
  }
}

bool Arbiter::must_yield(const Contender& holder) const {
  if (decision_.leader && !decision_.may_launch && decision_.leader->verdict.rank < holder.verdict.rank) return true;
  int64_t taken = ahead_of(holder).width;
  if (taken == 0) return false;
  for (const Contender* other : holders_) {
    if (other != &holder && other->verdict.rank < holder.verdict.rank) taken += other->width;
  }
  return taken + holder.width > holder.capacity;
}

int64_t Arbiter::bound(const Contender& holder) const {
  const bool someone_waits = decision_.leader && decision_.leader != &holder && !decision_.may_launch;
  if (!someone_waits && !first_rival_) return kNever;

  // A turn matters only if, after it, the holder is no longer in a tier above everyone who waits.
  Account after = holder.account;
  after.charge(after.turn_left(), holder.urgency, now_);
  const int64_t tier = tier_of(holder.urgency, after);
  int64_t until = someone_waits ? next_timer() : kNever;
  if (someone_waits && decision_.leader->verdict.rank.tier <= tier) {
    until = std::min(until, now_ + holder.account.turn_left());
  }
  if (first_rival_ && first_rival_->rank.tier <= tier) {
    const bool among_equals = first_rival_->rank.tier == holder.verdict.rank.tier;
    until = std::min(until, now_ + (among_equals ? account_ : holder.account).turn_left());
  }
  return until;
}

bool Arbiter::may_be_outranked(const Contender& holder) const {
  if (equals_until_ > now_) return true;
  const auto outranks = [&](int64_t priority, int64_t deadline_ns) {
    const int64_t due = deadline_ns == kNever ? kNever : now_ + deadline_ns;
    return tier_of({.priority = static_cast<int32_t>(priority), .due = due}) < holder.verdict.rank.tier;
  };
  return outranks(top_priority_, least_deadline_ns_) || std::ranges::any_of(rivals_, [&](const Claim& rival) {
           return outranks(rival.top_priority, rival.least_deadline_ns);
         });
}

bool Arbiter::outranked(Urgency urgency) const {
  urgency.floor = 0;  // It is asked for time that is never charged, which a floor would grant for ever.
  const int64_t tier = tier_of(urgency);
  const Expected own = best();
  return (own.who && own.rank.tier < tier) || (first_rival_ && first_rival_->rank.tier < tier);
}

}  // namespace keel
