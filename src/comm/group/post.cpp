#include "comm/group/post.h"

#include <keel/group.h>
#include <sched.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "base/layout.h"

namespace keel::comm {
namespace {

constexpr int64_t kEnclosureBytes = 128 << 10;
constexpr int64_t kLeastEnclosureBytes = 1 << 10;
// Far ranks' buffers take a few times this.
constexpr int64_t kFarRoundBytes = 4 << 20;
constexpr int64_t kMostFarBytes = 256 << 10;

// Checked on every rank alike, so that all refuse at once.
Post::Sizes choose_sizes(std::span<const Card> cards) {
  std::map<uint64_t, int64_t> ranks_on;
  for (const Card& card : cards) {
    if (++ranks_on[card.machine] > KEEL_MAX_MACHINE_RANKS) {
      fail(KEEL_LIMIT_EXCEEDED, "expected at most {} ranks on one machine, got more", KEEL_MAX_MACHINE_RANKS);
    }
  }
  if (ranks_on.size() > 1) {
    const int64_t bytes = std::min(kFarRoundBytes / std::ssize(cards) / 64 * 64, kMostFarBytes);
    return {bytes, bytes};
  }
  const int64_t readers = std::max<int64_t>(std::ssize(cards) - 1, 1);
  return {kEnclosureBytes,
          std::max(std::min(4 * kEnclosureBytes / readers / 64 * 64, kEnclosureBytes), kLeastEnclosureBytes)};
}

int64_t letter_bytes(Post::Sizes sizes, int64_t readers) {
  constexpr auto kHead = static_cast<int64_t>(sizeof(Enclosure));
  return static_cast<int64_t>(sizeof(Letter)) +
         (readers == 0 ? 0 : std::max(kHead + sizes.common, readers * (kHead + sizes.personal)));
}

std::string has_left(int32_t rank) { return format("rank {} has left the group", rank); }

int64_t neighbours_of(std::span<const Card> cards, int32_t rank) {
  return std::ranges::count(cards, cards[rank].machine, &Card::machine) - 1;
}

}  // namespace

Post::Post(std::vector<Card> cards, int32_t rank, const std::shared_ptr<Team>& team, Meeting meeting)
    : cards_(std::move(cards)),
      rank_(rank),
      sizes_(choose_sizes(cards_)),
      neighbours_(seat_neighbours(std::move(meeting)), letter_bytes(sizes_, neighbours_of(cards_, rank))) {
  std::vector<FarRanks::Address> others;
  for (int32_t other = 0; other < size(); ++other) {
    if (!is_near(other)) others.push_back(cards_[other].address);
  }
  if (!others.empty()) far_.emplace(team, cards_[rank].address.channel, others, letter_bytes(sizes_, 1));
}

Post::~Post() {
  if (!far_) return;
  if (neighbours_.has_failed()) {
    pass_on_failure();
  } else {
    guard([&] { far_->say_farewell(KEEL_PEER_CLOSED, has_left(rank_)); });
    guard([&] { far_->drop_farewells(); });
  }
}

Meeting Post::seat_neighbours(Meeting meeting) {
  for (int32_t other = 0; other < size(); ++other) {
    const auto near_so_far = static_cast<int32_t>(near_ranks_.size());
    const bool near = cards_[other].machine == cards_[rank_].machine;
    seats_.push_back({near, near ? near_so_far : other - near_so_far});
    if (near) near_ranks_.push_back(other);
  }
  meeting.ranks = near_ranks_;
  meeting.seat = seat(rank_);
  return meeting;
}

void Post::send_far(int32_t reader, int64_t data_bytes) {
  draft(reader).round = written_ + 1;
  far_->send(seat(reader), written_ + 1, static_cast<int64_t>(sizeof(Letter) + sizeof(Enclosure)) + data_bytes);
}

void Post::send_near() noexcept {
  Letter& own = neighbours_.slot(neighbours_.own(), ++written_);
  own.cpu = cpu_ = static_cast<int16_t>(sched_getcpu());
  std::atomic_ref(own.round).store(written_, std::memory_order_release);
}

bool Post::all_arrived() {
  while (first_missing_ < neighbours_.count() && (first_missing_ == neighbours_.own() || has_arrived(first_missing_))) {
    ++first_missing_;
  }
  return (!far_ || far_letters_arrived()) && first_missing_ == neighbours_.count();
}

bool Post::far_letters_arrived() {
  far_->poll();
  bool all = true;
  for (int32_t writer = 0; writer < size(); ++writer) {
    if (is_near(writer)) continue;
    const Letter* const letter = far_->letter(seat(writer));
    all &= letter != nullptr;
    if (letter && letter->delivery == Delivery::failure) fail_as_told(*letter);
    if (letter && letter->round != read_ + 1) {
      fail_and_throw(KEEL_PROTOCOL_ERROR, format("rank {} sent a message out of turn", writer));
    }
  }
  return all;
}

void Post::discard_letters() noexcept {
  bool crowded = false;
  for (int32_t local = 0; local < neighbours_.count(); ++local) {
    crowded |= local != neighbours_.own() && neighbours_.slot(local, read_ + 1).cpu == cpu_;
  }
  crowded_.store(crowded, std::memory_order_relaxed);
  ++read_;
  first_missing_ = 0;
  if (far_) far_->discard_letters();
}

Post::Awaited Post::awaited() const noexcept {
  if (first_missing_ == neighbours_.count() || first_missing_ == neighbours_.own()) return {};
  return {&neighbours_.slot(first_missing_, read_ + 1).round, read_ + 1, first_missing_};
}

std::vector<int32_t> Post::missing() const {
  std::vector<int32_t> ranks;
  for (int32_t writer = 0; writer < size() && read_ != written_; ++writer) {
    if (writer != rank_ && !(is_near(writer) ? has_arrived(seat(writer)) : far_->letter(seat(writer)) != nullptr)) {
      ranks.push_back(writer);
    }
  }
  return ranks;
}

void Post::check_writers() {
  // A rank may write its last letter and exit, so its letter is looked for after its end has been seen.
  const std::optional<int32_t> dead = neighbours_.find_dead();
  for (const int32_t writer : missing()) {
    if (!is_near(writer)) continue;
    if (neighbours_.has_left(seat(writer)) && !has_arrived(seat(writer))) {
      fail_and_throw(KEEL_PEER_CLOSED, has_left(writer));
    }
    if (dead) check_lives();
  }
  check();
}

// An alarm may overtake the letters that would end the wait, so they get some time. A short wait does not even listen.
void Post::check_alarms(int64_t waited) {
  constexpr int64_t kGraceNs = 25'000'000;
  if (!far_ || waited < kGraceNs) return;
  check();
  const Letter* const alarm = far_->hear_alarm();
  if (!alarm) return;
  if (alarmed_at_ == 0) alarmed_at_ = now_ns();
  if (now_ns() - alarmed_at_ >= kGraceNs) fail_as_told(*alarm);
}

void Post::check_lives() {
  if (const std::optional<int32_t> dead = neighbours_.find_dead()) fail(KEEL_PEER_LOST, format("rank {} died", *dead));
  check();
}

void Post::fail(keel_status status, std::string_view message) noexcept {
  if (neighbours_.fail(status, message) && far_) far_->raise_alarm(status, message);
}

// Each rank passes it on, since the one that failed first may have been on a thread that could not.
void Post::pass_on_failure() noexcept {
  if (!far_) return;
  try {
    const Error failure = neighbours_.failure();
    far_->raise_alarm(failure.status(), failure.what());
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it is left to a later call.
  }
}

void Post::throw_failure() {
  pass_on_failure();
  throw neighbours_.failure();
}

void Post::fail_as_told(const Letter& farewell) {
  const std::string_view reason(farewell.text, strnlen(farewell.text, kTextBytes));
  fail_and_throw(farewell.status == KEEL_OK ? KEEL_PROTOCOL_ERROR : farewell.status,
                 reason.empty() ? "a rank on another machine failed, and gave no reason" : reason);
}

void Post::fail_and_throw(keel_status status, std::string_view message) {
  fail(status, message);
  throw_failure();
}

void Post::sleep(Awaited awaited, Deadline deadline, const std::function<bool()>& stop) const {
  const auto over = [&] {
    return (awaited.round && (static_cast<int32_t>(std::atomic_ref(*awaited.round).load() - awaited.wanted) >= 0 ||
                              neighbours_.has_left(awaited.local) || neighbours_.find_dead())) ||
           neighbours_.has_failed() || stop();
  };
  do {  // A reference takes no memory, and the waker's thread has nobody to report a lack of it to.
    neighbours_.sleep(awaited.round ? std::optional(awaited.local) : std::nullopt, std::cref(over), deadline);
  } while (!over() && !deadline.passed());
}

}  // namespace keel::comm
