// One engine's membership of a domain: what it writes on the board, and what it makes of the others' writing.
#pragma once

#include <span>
#include <thread>
#include <vector>

#include "sched/domain/board.h"
#include "sched/terms.h"

namespace keel {

// Calls are made under the engine's lock, except where they say otherwise.
class Member {
 public:
  // Refuses a `policy` other than the one that members have asked for. It may be null.
  // It takes turns with the members whose `contended` is the same.
  Member(std::string_view domain, const std::string& processor, std::string_view contended, const Policy* policy);
  Member(const Member&) = delete;
  Member& operator=(const Member&) = delete;
  // Without the lock.
  ~Member();

  // Starts the keeper: a thread that calls `tend`, without the lock, when rung and in time to renew the lease.
  void start(std::function<void(bool rung)> tend);

  // From `tend`: leaves the domain, so that all which remains is to join the keeper.
  void depart() noexcept;
  void wake_keeper() noexcept { ring(own().bell); }

  [[nodiscard]] const std::string& domain() const noexcept { return board_.domain(); }
  void ask_for(const Policy* policy);
  // The same, unchecked.
  void fall_back_on(const Policy* policy, int64_t now) noexcept;
  // The one that any member asks for, as of the latest `look`; or null.
  [[nodiscard]] const Policy* policy() const noexcept;

  // The claims of the other members on this processor. They last until the next call.
  std::span<const Claim> look(int64_t now) noexcept;
  // False if there was nothing new to say.
  bool publish(const Claim& claim, int64_t now) noexcept;
  // Interrupts the rivals that are in the way of the published claim, and wakes those that it no longer holds back.
  void tell_rivals(int64_t capacity, int64_t now) noexcept;
  // For the keeper, since what is on the board may have been overwritten.
  void forget_published() noexcept { published_.until = 0; }

  // A word that rivals can set, or null if all are in use.
  [[nodiscard]] uint32_t* take_yield_word() noexcept;
  void return_yield_word(const uint32_t* word) noexcept;

  [[nodiscard]] std::optional<Mail> take_mail(int64_t now) noexcept;
  void answer(const Mail& mail, keel_status status) noexcept;
  [[nodiscard]] bool report_due(int64_t now) noexcept;
  void write_row(size_t index, const Row& row) noexcept;
  // It follows its rows.
  void write_report(Report report) noexcept;

 private:
  [[nodiscard]] Seat& seat(size_t index) const noexcept { return board_.memory()->seats[index]; }
  [[nodiscard]] Seat& own() const noexcept { return seat(board_.seat()); }
  void keep(const std::function<void(bool)>& tend) noexcept;

  Board board_;
  const FixedText<64> processor_;
  Presence published_;
  Claim told_;  // What the rivals were last told of.
  std::vector<Claim> rivals_;
  std::vector<size_t> rival_seats_;
  int64_t asked_policy_ = 0;  // The first that any member asks for.
  uint32_t yield_words_in_use_ = 0;
  Answer last_answer_;
  int64_t reported_at_ = 0;
  int64_t report_wanted_ = 0;
  std::atomic<int64_t> busy_until_{0};  // Until then the keeper wakes often enough for a lease.
  bool departed_ = false;
  std::atomic<bool> leaving_{false};
  std::thread keeper_;
};

BoardTerms to_board(const Terms& terms) noexcept;
// Gives nothing for terms that no user could have asked for.
std::optional<Terms> from_board(const BoardTerms& terms) noexcept;
int64_t policy_number(const Policy* policy) noexcept;
// Null for 0, or for one that only a later version has.
const Policy* numbered_policy(int64_t number) noexcept;
// Gives nothing for a seat whose member is not there, or not answering.
std::optional<Presence> read_presence(const Seat& seat, int64_t now) noexcept;

}  // namespace keel
