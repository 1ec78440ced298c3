#include "sched/domain/member.h"

#include <unistd.h>

#include <cerrno>

#include "base/error.h"
#include "base/log.h"
#include "base/stable_hash.h"
#include "base/time.h"
#include "sched/policy/policies.h"

namespace keel {
namespace {

constexpr int64_t kBusyTickNs = kLeaseNs / 3;
constexpr int64_t kIdleTickNs = kPresenceNs / 4;
constexpr int64_t kStayBusyNs = 2'000'000'000;
// A rival that will look by itself this soon is not worth a system call.
constexpr int64_t kSoonNs = 1'000'000;

// A scribble fails the seal. This is for a writer that seals nonsense, which must not overflow here.
bool is_sane(const Claim& claim, int64_t now) {
  const auto within = [](int64_t value, int64_t least, int64_t most) { return value >= least && value <= most; };
  return claim.lease_until <= now + 2 * kLeaseNs && within(claim.width, 0, INT32_MAX) &&
         within(claim.running_width, 0, INT32_MAX) && within(claim.virtual_time, 0, INT64_MAX / 4) &&
         (claim.least_deadline_ns == kNever || within(claim.least_deadline_ns, 0, kLongestDeadlineNs));
}

void interrupt(Seat& seat) noexcept {
  for (uint32_t& word : seat.yield) std::atomic_ref(word).store(1, std::memory_order_release);
}

}  // namespace

BoardTerms to_board(const Terms& terms) noexcept {
  return {terms.priority, terms.share, terms.deadline_ns, terms.floor};
}

std::optional<Terms> from_board(const BoardTerms& terms) noexcept {
  const Terms read{static_cast<int32_t>(terms[0]), terms[1], terms[2], terms[3]};
  return read.priority == terms[0] && read.valid() ? std::optional(read) : std::nullopt;
}

int64_t policy_number(const Policy* policy) noexcept { return policy ? policy - kPolicies.data() + 1 : 0; }

const Policy* numbered_policy(int64_t number) noexcept {
  return number > 0 && number <= std::ssize(kPolicies) ? &kPolicies[number - 1] : nullptr;
}

std::optional<Presence> read_presence(const Seat& seat, int64_t now) noexcept {
  const auto is_current = [&](int64_t until) { return until > now && until <= now + 2 * kPresenceNs; };
  if (!is_current(seat.presence.first_word())) return std::nullopt;
  const std::optional<Presence> presence = seat.presence.read();
  return presence && is_current(presence->until) && is_sane(presence->claim, now) ? presence : std::nullopt;
}

Member::Member(std::string_view domain, const std::string& processor, std::string_view contended, const Policy* policy)
    : board_(domain, Board::Use::member), processor_(processor) {
  rivals_.reserve(kSeats);
  rival_seats_.reserve(kSeats);
  published_.processor = stable_hash(contended);
  published_.pid = getpid();
  own().report.write({});
  own().presence.write({});
  ask_for(policy);
}

Member::~Member() {
  if (!leaving_.exchange(true)) wake_keeper();
  if (keeper_.joinable()) keeper_.join();
  if (!departed_) depart();
}

void Member::depart() noexcept {
  departed_ = true;
  leaving_.store(true);
  own().presence.write({});
  own().report.write({});
  look(now_ns());
  for (const size_t rival : rival_seats_) ring(seat(rival).bell);
  board_.vacate();
}

void Member::start(std::function<void(bool)> tend) {
  keeper_ = start_thread("keel-board", [this, run = std::move(tend)] { keep(run); });
}

void Member::keep(const std::function<void(bool)>& tend) noexcept {
  int64_t mend_at = 0;
  bool sound = true;
  for (bool rung = false; !leaving_.load();) {
    if (const int64_t now = now_ns(); now >= mend_at) {
      mend_at = now + kBusyTickNs / 2;
      const bool was_sound = std::exchange(sound, guard([&] { board_.mend(); }) == KEEL_OK);
      if (was_sound && !sound) log(KEEL_LOG_WARNING, "newcomers may not find this process: {}", last_error());
    }
    std::atomic<uint32_t>& bell = own().bell;
    const uint32_t seen = bell.load();
    tend(rung);
    if (!leaving_.load()) await_ring(bell, seen, now_ns() < busy_until_.load() ? kBusyTickNs : kIdleTickNs);
    rung = bell.load() != seen;
  }
}

void Member::ask_for(const Policy* policy) {
  const int64_t now = now_ns();
  // One that has just died still looks present, and its lock has gone.
  for (size_t index = 0; index < kSeats; ++index) {
    const std::optional<Presence> other = index == board_.seat() ? std::nullopt : read_presence(seat(index), now);
    if (!other || other->policy == 0) continue;
    if (!board_.is_taken(index)) {
      seat(index).presence.write({});
    } else if (const Policy* theirs = numbered_policy(other->policy); !theirs) {
      fail(KEEL_UNSUPPORTED, "process {} of the domain '{}' asks for a policy that this Keel lacks", other->pid,
           domain());
    } else if (policy && policy != theirs) {
      fail(KEEL_INVALID_STATE, "the domain '{}' has the policy '{}', for process {}; use another domain for '{}'",
           domain(), theirs->name, other->pid, policy->name);
    }
  }
  fall_back_on(policy, now);
}

void Member::fall_back_on(const Policy* policy, int64_t now) noexcept {
  published_.policy = policy_number(policy);
  forget_published();
  publish(published_.claim, now);
  look(now);
  for (const size_t rival : rival_seats_) ring(seat(rival).bell);
}

const Policy* Member::policy() const noexcept { return numbered_policy(asked_policy_); }

std::span<const Claim> Member::look(int64_t now) noexcept {
  rivals_.clear();
  rival_seats_.clear();
  asked_policy_ = 0;
  const size_t own_seat = board_.seat();
  const size_t used = std::clamp<uint64_t>(board_.memory()->seats_used.load(), own_seat + 1, kSeats);
  for (size_t index = 0; index < used; ++index) {
    const std::optional<Presence> other = index == own_seat ? published_ : read_presence(seat(index), now);
    if (!other) continue;
    // Two that join at one instant may differ, and then all follow the first seat.
    if (asked_policy_ == 0) asked_policy_ = other->policy;
    if (index == own_seat || other->processor != published_.processor) continue;
    rivals_.push_back(other->claim);
    rival_seats_.push_back(index);
  }
  return rivals_;
}

bool Member::publish(const Claim& claim, int64_t now) noexcept {
  // A lease that is merely being renewed can wait for the keeper.
  Claim renewed = published_.claim;
  if (renewed.lease_until > now + kLeaseNs / 2 && claim.lease_until > now + kLeaseNs / 2) {
    renewed.lease_until = claim.lease_until;
  }
  if (published_.until > now && renewed == claim) return false;

  std::atomic<uint64_t>& used = board_.memory()->seats_used;
  for (uint64_t seen = used.load(); seen <= board_.seat() && !used.compare_exchange_weak(seen, board_.seat() + 1);) {
  }
  published_.until = now + kPresenceNs;
  published_.claim = claim;
  own().presence.write(published_);
  if (claim.holds(now) && busy_until_.load(std::memory_order_relaxed) < now + kStayBusyNs / 2) {
    if (busy_until_.exchange(now + kStayBusyNs) < now + kBusyTickNs) ring(own().bell);
  }
  return true;
}

void Member::tell_rivals(int64_t capacity, int64_t now) noexcept {
  const Claim& own = published_.claim;
  const Claim before = std::exchange(told_, own);
  int64_t wanted = std::max(own.width, own.running_width);
  for (const Claim& rival : rivals_) wanted += rival.holds(now) ? rival.running_width : 0;
  const bool keener = own.top_priority > before.top_priority || own.least_deadline_ns < before.least_deadline_ns;

  for (size_t i = 0; i < rivals_.size(); ++i) {
    const Claim& rival = rivals_[i];
    if (!rival.holds(now)) continue;
    if (rival.running_width > 0) {
      const bool in_the_way = own.holds(now) && wanted > capacity && own.rank < Rank{rival.last_tier, rival.rank.order};
      const bool owes_a_turn = own.holds(now) && own.rank.tier == rival.rank.tier && rival.bounded == 0;
      if (in_the_way || owes_a_turn || keener) interrupt(seat(rival_seats_[i]));
    }
    if (rival.looks_at == 0 || before.lease_until == 0) continue;
    if (rival.rank < before.rank && own.running_width >= before.running_width) continue;
    const bool freed = !own.holds(now) || rival.rank <= own.rank || own.width < before.width;
    const bool shortened = own.lease_until < before.lease_until && own.lease_until + kSoonNs < rival.looks_at;
    if ((freed && own != before) || shortened) ring(seat(rival_seats_[i]).bell);
  }
}

uint32_t* Member::take_yield_word() noexcept {
  const auto index = static_cast<size_t>(std::countr_one(yield_words_in_use_));
  if (index >= kYieldWords) return nullptr;
  yield_words_in_use_ |= 1U << index;
  return &own().yield[index];
}

// By its place in its cache line, since the seat may have changed.
void Member::return_yield_word(const uint32_t* word) noexcept {
  yield_words_in_use_ &= ~(1U << (reinterpret_cast<uintptr_t>(word) / sizeof *word % kYieldWords));
}

std::optional<Mail> Member::take_mail(int64_t now) noexcept {
  if (own().mail.first_word() <= now) return std::nullopt;
  const std::optional<Mail> mail = own().mail.read();
  if (!mail || mail->until <= now || mail->pid != published_.pid) return std::nullopt;
  if (mail->number != last_answer_.number) return mail;
  own().answer.write(last_answer_);
  return std::nullopt;
}

void Member::answer(const Mail& mail, keel_status status) noexcept {
  last_answer_ = {mail.number, status};
  own().answer.write(last_answer_);
}

bool Member::report_due(int64_t now) noexcept {
  const int64_t wanted = own().report_wanted.load();
  // The regular ones are what is shown of this process once it has been stopped.
  if (std::exchange(report_wanted_, wanted) == wanted && now < reported_at_ + kIdleTickNs) return false;
  reported_at_ = now;
  return true;
}

void Member::write_row(size_t index, const Row& row) noexcept {
  board_.memory()->rows[board_.seat()][index].write(row);
}

void Member::write_report(Report report) noexcept {
  report.answers = report_wanted_;
  report.pid = published_.pid;
  report.command = FixedText<16>(program_invocation_short_name);
  report.device = processor_;
  own().report.write(report);
}

}  // namespace keel
