// A group's rounds of letters, whether its ranks are neighbours or far away.
//
// Writing and reading need the group's turn. What has to do with failure and sleep is safe from any thread.
#pragma once

#include "comm/group/far_ranks.h"
#include "comm/group/neighbours.h"

namespace keel::comm {

// What each rank tells the others before a group forms.
struct Card {
  uint64_t machine;
  uint64_t token;
  int32_t color;
  int32_t key;
  FarRanks::Address address;
};

class Post {
 public:
  // The most data in one enclosure, which all ranks work out alike.
  struct Sizes {
    int64_t common;    // When one serves all readers.
    int64_t personal;  // When each has its own.
  };
  // A letter that has not come, or with no `round` something that only polling can bring.
  struct Awaited {
    uint32_t* round = nullptr;
    uint32_t wanted = 0;
    int32_t local = 0;
  };

  // Collective. `meeting` has the name, deadline and check for the neighbours' meeting.
  Post(std::vector<Card> cards, int32_t rank, const std::shared_ptr<Team>& team, Meeting meeting);
  Post(const Post&) = delete;
  Post& operator=(const Post&) = delete;
  ~Post();

  [[nodiscard]] int32_t rank() const noexcept { return rank_; }
  [[nodiscard]] int32_t size() const noexcept { return static_cast<int32_t>(cards_.size()); }
  [[nodiscard]] const Card& card(int32_t rank) const noexcept { return cards_[rank]; }
  [[nodiscard]] Sizes sizes() const noexcept { return sizes_; }
  [[nodiscard]] const Neighbours& neighbours() const noexcept { return neighbours_; }
  [[nodiscard]] const FarRanks* far_ranks() const noexcept { return far_ ? &*far_ : nullptr; }
  [[nodiscard]] bool is_near(int32_t rank) const noexcept { return seats_[rank].near; }
  // Among the neighbours, or among the others.
  [[nodiscard]] int32_t seat(int32_t rank) const noexcept { return seats_[rank].index; }

  [[nodiscard]] bool can_write() { return written_ - read_ < kLead && (!far_ || far_->can_write(written_ + 1)); }
  // The next letter to a rank. Neighbours all read the same one.
  [[nodiscard]] Letter& draft(int32_t reader) const noexcept {
    return is_near(reader) ? neighbours_.slot(neighbours_.own(), written_ + 1)
                           : far_->draft(seat(reader), written_ + 1);
  }
  // Where a personal enclosure is among those of a letter between two ranks.
  [[nodiscard]] int32_t place(int32_t writer, int32_t reader) const noexcept {
    if (!is_near(writer) || !is_near(reader)) return 0;
    return seat(reader) - (seat(reader) > seat(writer) ? 1 : 0);
  }
  // Sends the draft of one far rank, with this much data.
  void send_far(int32_t reader, int64_t data_bytes);
  // Ends the round. Follow it with `ring` before waiting.
  void send_near() noexcept;
  void ring() noexcept {
    if (neighbours_.ring_for_letter()) woke_reader_ns_ = now_ns();
  }
  // On a busy host, waking a core can outlast a spin. Ranks that slept meanwhile would do so in every round from then
  // on.
  [[nodiscard]] bool reader_is_waking() const noexcept {
    constexpr int64_t kLongestWakingNs = 1'000'000;
    return !is_crowded() && now_ns() - woke_reader_ns_ < kLongestWakingNs;
  }
  [[nodiscard]] bool all_sent() { return !far_ || far_->all_sent(); }

  // Whether the next letter of every other rank has come.
  [[nodiscard]] bool all_arrived();
  [[nodiscard]] const Letter& letter(int32_t writer) const noexcept {
    return is_near(writer) ? neighbours_.slot(seat(writer), read_ + 1) : *far_->letter(seat(writer));
  }
  void discard_letters() noexcept;
  // Whether a neighbour was last seen on this very core.
  [[nodiscard]] bool is_crowded() const noexcept { return crowded_.load(std::memory_order_relaxed); }

  [[nodiscard]] Awaited awaited() const noexcept;
  [[nodiscard]] std::vector<int32_t> missing() const;
  // Fails the group if a rank has died, or has left without writing the next letter.
  void check_writers();
  // Fails the group if a far rank has failed and a wait, in which nothing has come for `waited` ns, does not end.
  void check_alarms(int64_t waited);

  // Throws the group's failure, if it has one.
  void check() {
    if (neighbours_.has_failed()) throw_failure();
  }
  // Fails the group if a neighbour has died, and then does the same.
  void check_lives();
  // The first failure is the one that lasts.
  void fail(keel_status status, std::string_view message) noexcept;
  // Tells the far ranks of the group's failure, unless this rank has.
  void pass_on_failure() noexcept;
  [[noreturn]] void fail_and_throw(keel_status status, std::string_view message);
  // Until the letter comes or its writer is gone, the group fails, the deadline passes or `stop` gives true.
  void sleep(Awaited awaited, Deadline deadline, const std::function<bool()>& stop) const;

 private:
  struct Seat {
    bool near;
    int32_t index;
  };

  [[nodiscard]] bool has_arrived(int32_t local) const noexcept {
    return std::atomic_ref(neighbours_.slot(local, read_ + 1).round).load(std::memory_order_acquire) == read_ + 1;
  }
  [[noreturn]] void throw_failure();
  [[noreturn]] void fail_as_told(const Letter& farewell);
  [[nodiscard]] bool far_letters_arrived();
  [[nodiscard]] Meeting seat_neighbours(Meeting meeting);

  std::vector<Card> cards_;
  int32_t rank_;
  std::vector<Seat> seats_;
  std::vector<int32_t> near_ranks_;
  Sizes sizes_;
  Neighbours neighbours_;
  std::optional<FarRanks> far_;

  uint32_t written_ = 0;
  uint32_t read_ = 0;
  int32_t first_missing_ = 0;  // The neighbours before this one have written.
  int64_t alarmed_at_ = 0;
  int64_t woke_reader_ns_ = 0;
  int16_t cpu_ = -1;
  std::atomic<bool> crowded_{false};
};

}  // namespace keel::comm
