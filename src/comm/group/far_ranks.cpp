#include "comm/group/far_ranks.h"

#include <cstring>

#include "base/callback.h"
#include "base/fixed_text.h"
#include "base/layout.h"
#include "base/process.h"

namespace keel::comm {

FarRanks::FarRanks(std::shared_ptr<Team> team, int32_t own_channel, std::span<const Address> others,
                   int64_t letter_bytes)
    : team_(std::move(team)),
      channel_(own_channel),
      letters_per_buffer_(divide_up(letter_bytes, sizeof(Letter))),
      memory_(std::make_unique_for_overwrite<Letter[]>(others.size() * kBuffers * letters_per_buffer_)),
      alarms_(std::make_unique<Letter[]>(others.size())) {
  for (const Address& address : others) peers_.push_back({address});
  for (int32_t far = 0; far < std::ssize(peers_); ++far) {
    // What is sent holds nothing that was on the heap before.
    for (uint32_t index = 0; index < kBuffers; ++index) {
      std::memset(&buffer(far, index), 0, sizeof(Letter) + sizeof(Enclosure));
    }
  }
}

FarRanks::~FarRanks() {
  const auto goes_on = [&](void* request) { return request && team_->table.abandon(team_->native, request) == 0; };
  bool in_use = false;
  bool listening = false;
  for (const Peer& peer : peers_) {
    for (void* request : peer.requests) in_use |= goes_on(request);
    listening |= goes_on(peer.listening);
  }
  if (in_use) (void)memory_.release();     // NOLINT(bugprone-unused-return-value)
  if (listening) (void)alarms_.release();  // NOLINT(bugprone-unused-return-value)
}

// The transport can tell its main thread from others, but not the program's from Keel's.
void FarRanks::use_team(auto&& call) const {
  if (!(team_->info.flags & KEEL_TEAM_ANY_THREAD) && on_keel_thread()) {
    fail(KEEL_INVALID_STATE, "across machines, a callback needs MPI to have been started with MPI_THREAD_MULTIPLE");
  }
  call_back(call);
}

bool FarRanks::finished(void*& request) {
  if (!request) return true;
  int32_t done = 0;
  use_team([&] {
    const keel_status status = team_->table.test(team_->native, request, &done);
    if (done || (status != KEEL_OK && status != KEEL_INVALID_STATE)) request = nullptr;
    return status;
  });
  return done != 0;
}

bool FarRanks::can_write(uint32_t round) {
  bool all = true;
  for (Peer& peer : peers_) all &= finished(peer.requests[round % kLead]);
  return all;
}

bool FarRanks::all_sent() {
  bool all = true;
  for (uint32_t round = 0; round < kLead; ++round) all &= can_write(round);
  return all;
}

void FarRanks::start_send(int32_t far, uint32_t index, int64_t bytes) {
  Peer& peer = peers_[far];
  const int32_t channel = peer.address.channel + (index == kAlarm ? 1 : 0);
  const Letter& letter = buffer(far, index == kAlarm ? kFarewell : index);
  use_team([&] {
    return team_->table.send(team_->native, peer.address.team_rank, channel, &letter, bytes, &peer.requests[index]);
  });
}

void FarRanks::send(int32_t far, uint32_t round, int64_t bytes) {
  const std::lock_guard lock(sending_);
  start_send(far, round % kLead, bytes);
}

bool FarRanks::has_come(const Peer& peer, int32_t channel, std::span<Letter> room, void*& request) {
  if (!request) {
    use_team([&] {
      return team_->table.receive(team_->native, peer.address.team_rank, channel, room.data(),
                                  static_cast<int64_t>(room.size_bytes()), &request);
    });
  }
  return finished(request);
}

void FarRanks::poll() {
  for (int32_t far = 0; far < std::ssize(peers_); ++far) {
    Peer& peer = peers_[far];
    if (peer.arrived) continue;
    const std::span room(&buffer(far, kIncoming), static_cast<size_t>(letters_per_buffer_));
    peer.arrived = has_come(peer, channel_, room, peer.requests[kIncoming]);
  }
}

const Letter* FarRanks::hear_alarm() {
  for (size_t far = 0; far < peers_.size() && !alarm_; ++far) {
    if (has_come(peers_[far], channel_ + 1, {&alarms_[far], 1}, peers_[far].listening)) alarm_ = &alarms_[far];
  }
  return alarm_;
}

void FarRanks::discard_letters() noexcept {
  for (Peer& peer : peers_) peer.arrived = false;
}

void FarRanks::say_farewell(keel_status status, std::string_view message) noexcept {
  const std::lock_guard lock(sending_);
  for (int32_t far = 0; far < std::ssize(peers_); ++far) {
    if (peers_[far].requests[kFarewell]) continue;
    Letter& farewell = buffer(far, kFarewell);
    farewell.delivery = Delivery::failure;
    farewell.status = static_cast<uint8_t>(status);
    farewell.text[shortened(message, kTextBytes - 1).copy(farewell.text, kTextBytes)] = '\0';
    try {
      start_send(far, kFarewell, sizeof(Letter));
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): that rank is left to its timeout.
    }
  }
}

void FarRanks::drop_farewells() {
  for (const Peer& peer : peers_) {
    void* none = nullptr;
    use_team([&] { return team_->table.receive(team_->native, peer.address.team_rank, channel_, nullptr, 0, &none); });
  }
}

void FarRanks::raise_alarm(keel_status status, std::string_view message) noexcept {
  say_farewell(status, message);
  const std::lock_guard lock(sending_);
  for (int32_t far = 0; far < std::ssize(peers_); ++far) {
    if (!peers_[far].requests[kFarewell] || peers_[far].requests[kAlarm]) continue;
    try {
      start_send(far, kAlarm, sizeof(Letter));
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): that rank is left to its timeout.
    }
  }
}

}  // namespace keel::comm
