// Letters to and from the ranks of a group that are on other machines. They pass through buffers of its own, so that a
// transport never holds the user's memory.
//
// They are numbered among themselves here. Only `say_farewell` and `raise_alarm` may be called without the group's
// turn.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "base/error.h"
#include "comm/group/layout.h"
#include "comm/group/team.h"

namespace keel::comm {

class FarRanks {
 public:
  struct Address {
    int32_t team_rank;
    int32_t channel;
  };

  // A letter has at most `letter_bytes`, with its one enclosure.
  FarRanks(std::shared_ptr<Team> team, int32_t own_channel, std::span<const Address> others, int64_t letter_bytes);
  FarRanks(const FarRanks&) = delete;
  FarRanks& operator=(const FarRanks&) = delete;
  ~FarRanks();

  [[nodiscard]] const std::shared_ptr<Team>& team() const noexcept { return team_; }

  // Whether the drafts of this round are free to be written.
  [[nodiscard]] bool can_write(uint32_t round);
  [[nodiscard]] bool all_sent();
  [[nodiscard]] Letter& draft(int32_t far, uint32_t round) const noexcept { return buffer(far, round % kLead); }
  void send(int32_t far, uint32_t round, int64_t bytes);

  // Asks for everyone's next letter.
  void poll();
  // Null until it has come.
  [[nodiscard]] const Letter* letter(int32_t far) const noexcept {
    return peers_[far].arrived ? &buffer(far, kIncoming) : nullptr;
  }
  void discard_letters() noexcept;

  // It takes the place of the next letter, so it troubles no rank that has all it needs. Each rank gets one at most. If
  // this thread may not use the transport, that is left to a later call.
  void say_farewell(keel_status status, std::string_view message) noexcept;
  // For a rank that leaves. The others' would otherwise wait in the transport for as long as the team lasts.
  void drop_farewells();
  // A farewell, and a copy that goes out of turn, for ranks that are not waiting for this one's next letter.
  void raise_alarm(keel_status status, std::string_view message) noexcept;
  // Asks for everyone's alarm, and gives the first that came, or null.
  [[nodiscard]] const Letter* hear_alarm();

 private:
  // A peer's buffers, after its drafts.
  static constexpr uint32_t kIncoming = kLead;
  static constexpr uint32_t kFarewell = kLead + 1;
  static constexpr uint32_t kBuffers = kLead + 2;
  static constexpr uint32_t kAlarm = kBuffers;  // A request that sends the farewell's buffer.

  struct Peer {
    Address address;
    void* requests[kAlarm + 1] = {};
    void* listening = nullptr;  // For its alarm.
    bool arrived = false;
  };

  [[nodiscard]] Letter& buffer(int32_t far, uint32_t index) const noexcept {
    return memory_[(far * kBuffers + index) * letters_per_buffer_];
  }
  void use_team(auto&& call) const;
  bool finished(void*& request);
  void start_send(int32_t far, uint32_t index, int64_t bytes);
  bool has_come(const Peer& peer, int32_t channel, std::span<Letter> room, void*& request);

  std::shared_ptr<Team> team_;
  int32_t channel_;
  int64_t letters_per_buffer_;
  std::vector<Peer> peers_;
  std::unique_ptr<Letter[]> memory_;
  std::unique_ptr<Letter[]> alarms_;  // One from each peer.
  const Letter* alarm_ = nullptr;
  std::mutex sending_;  // Keeps a farewell from being sent at the same time as a letter.
};

}  // namespace keel::comm
