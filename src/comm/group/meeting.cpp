#include "comm/group/meeting.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/shortage.h"
#include "comm/group/note.h"
#include "shmem/channel.h"

namespace keel::comm {
namespace {

using shmem::Channel;
using shmem::Fd;

constexpr int64_t kCheckNs = 50'000'000;
// Once all have come, each answers at once unless it has been stopped.
constexpr int64_t kHandOutNs = 10'000'000'000;

struct Received {
  Note note;
  std::vector<Fd> descriptors;
};

std::optional<Received> receive(Channel& channel) {
  Note note;
  std::optional<Channel::Packet> packet = channel.receive(std::as_writable_bytes(std::span(&note, 1)));
  if (!packet) return std::nullopt;
  if (packet->bytes != sizeof note || note.magic != kGroupMagic || note.version != kGroupVersion) {
    fail(KEEL_PROTOCOL_ERROR, "another rank speaks another version of Keel's groups");
  }
  return Received{note, std::move(packet->descriptors)};
}

bool send(const Channel& channel, const Note& note, std::span<const int> descriptors = {}) {
  return channel.send(std::as_bytes(std::span(&note, 1)), descriptors);
}

// A guest that has gone is noticed when it is next read.
void tell(const Channel& channel, const Note& note) noexcept {
  guard([&] { send(channel, note); });
}

class Attendance {
 public:
  explicit Attendance(const Meeting& meeting)
      : meeting_(meeting),
        size_(static_cast<int32_t>(meeting.ranks.size())),
        socket_name_(format("keel-group-{}-{}", geteuid(), meeting.name)) {
    note_roster(Roster().set(meeting.seat));
  }

  std::vector<Fd> attend() {
    for (;;) {
      std::optional<std::vector<Fd>> all = try_as_guest();
      if (!all) all = try_as_host();
      if (all) return std::move(*all);
      pause({}, 1'000'000);
    }
  }

 private:
  struct Guest {
    std::unique_ptr<Channel> channel;
    std::vector<Fd> descriptors;
  };

  void note_roster(const Roster& present) {
    present_ = present;
    ever_present_ |= present;
  }

  [[noreturn]] void time_out() const {
    const bool all_came = std::cmp_equal(ever_present_.count(), size_);
    std::vector<int32_t> missing;
    for (int32_t seat = 0; seat < size_; ++seat) {
      if (!(all_came ? present_ : ever_present_)[seat]) missing.push_back(meeting_.ranks[seat]);
    }
    if (missing.empty()) fail(KEEL_TIMEOUT, "every rank came, and one of them then did not answer in time");
    fail(KEEL_TIMEOUT, "{} did not {} in time", name_ranks(missing), all_came ? "come back" : "come");
  }

  void pause(std::span<pollfd> watched, int64_t most_ns = kCheckNs) const {
    meeting_.check();
    if (meeting_.deadline.passed()) time_out();
    const int64_t ns = std::clamp<int64_t>(meeting_.deadline.ns() - now_ns(), 0, most_ns);
    const timespec time{0, ns};
    ppoll(watched.data(), watched.size(), &time, nullptr);
  }

  [[noreturn]] static void refuse_sizes(const Note& note) {
    refuse("size: ranks disagree: rank {} gave {}, and rank {} gave {}", note.seat, note.size, note.other_seat,
           note.other_size);
  }

  // Descriptors in flight count against a limit, so each packet is answered before the next is sent.
  Received await_answer(Channel& channel, Deadline deadline) const {
    for (;;) {
      if (std::optional<Received> received = receive(channel)) return std::move(*received);
      if (!channel.wait(deadline)) fail(KEEL_PEER_LOST, "a rank stopped answering while the group was forming");
    }
  }

  std::optional<std::vector<Fd>> try_as_guest() {
    std::unique_ptr<Channel> host;
    Received received;
    try {
      host = Channel::connect(socket_name_);
      const Note hello{.kind = Note::Kind::hello, .seat = meeting_.seat, .size = size_};
      if (!host || !send(*host, hello, meeting_.descriptors)) return std::nullopt;
      received = await_start(*host);
    } catch (const Error& error) {
      meeting_.check();
      if (error.status() != KEEL_NOT_FOUND && error.status() != KEEL_PEER_LOST) throw;
      note_roster(Roster().set(meeting_.seat));
      return std::nullopt;
    }

    const size_t total = size_ * meeting_.descriptors.size();
    for (std::vector<Fd> all;; received = await_answer(*host, Deadline::after(kHandOutNs))) {
      std::ranges::move(received.descriptors, std::back_inserter(all));
      if (received.note.kind != Note::Kind::descriptors || received.descriptors.empty() || all.size() > total) {
        fail(KEEL_PROTOCOL_ERROR, "the rank that hosts the meeting sent something unexpected");
      }
      if (all.size() == total) return all;
      send(*host, {.kind = Note::Kind::thanks});
    }
  }

  Received await_start(Channel& host) {
    for (pollfd watched{host.descriptor(), POLLIN, 0};; pause({&watched, 1})) {
      while (std::optional<Received> received = receive(host)) {
        const Note& note = received->note;
        if (note.kind == Note::Kind::sizes_differ) refuse_sizes(note);
        if (note.kind == Note::Kind::seat_taken) refuse("rank: another process has come as rank {}", meeting_.seat);
        if (note.kind != Note::Kind::roster) return std::move(*received);
        note_roster(note.roster);
      }
    }
  }

  std::optional<std::vector<Fd>> try_as_host() {
    std::optional<shmem::Acceptor> door;
    try {
      door.emplace(socket_name_);
    } catch (const Error& error) {
      if (error.status() != KEEL_INVALID_STATE) throw;
      return std::nullopt;
    }
    std::vector<Guest> seats(size_);
    for (const int own : meeting_.descriptors) seats[meeting_.seat].descriptors.push_back(Fd::duplicate(own));
    fill(*door, seats);
    door.reset();  // Before anyone goes on, so that the name can be used again at once.

    std::vector<Fd> all;
    for (Guest& guest : seats) std::ranges::move(guest.descriptors, std::back_inserter(all));
    for (const Guest& guest : seats) {
      try {
        if (guest.channel) hand_out(*guest.channel, all);
      } catch (const Error& error) {
        // The others find out for themselves if this one has gone. But it would wait for a host that went on alone.
        if (is_shortage(error)) throw;
      }
    }
    return all;
  }

  static void vacate_if_gone(Guest& guest) {
    if (guest.channel && guard([&] { receive(*guest.channel); }) != KEEL_OK) guest = {};
  }

  void fill(const shmem::Acceptor& door, std::vector<Guest>& seats) {
    std::vector<std::unique_ptr<Channel>> arriving;
    for (Roster told;;) {
      while (std::unique_ptr<Channel> channel = door.accept()) arriving.push_back(std::move(channel));
      for (Guest& guest : seats) vacate_if_gone(guest);
      for (std::unique_ptr<Channel>& channel : arriving) admit(channel, seats);
      std::erase(arriving, nullptr);

      Roster present;
      std::vector<pollfd> watched{{door.descriptor(), POLLIN, 0}};
      for (int32_t seat = 0; seat < size_; ++seat) present[seat] = !seats[seat].descriptors.empty();
      note_roster(present);
      if (std::cmp_equal(present.count(), size_)) return;
      for (const Guest& guest : seats) {
        if (!guest.channel) continue;
        if (present != told) tell(*guest.channel, {.kind = Note::Kind::roster, .roster = present});
        watched.push_back({guest.channel->descriptor(), POLLIN, 0});
      }
      told = present;
      for (const auto& channel : arriving) watched.push_back({channel->descriptor(), POLLIN, 0});
      pause(watched);
    }
  }

  // Takes the channel, unless it has said nothing yet.
  void admit(std::unique_ptr<Channel>& arriving, std::vector<Guest>& seats) const {
    std::optional<Received> hello;
    const keel_status status = guard([&] { hello = receive(*arriving); });
    if (status == KEEL_OK && !hello) return;
    std::unique_ptr<Channel> channel = std::move(arriving);
    if (status == KEEL_PROTOCOL_ERROR) tell(*channel, {.kind = Note::Kind::roster});  // It sees the version.
    if (!hello || hello->note.kind != Note::Kind::hello) return;

    const Note& note = hello->note;
    if (note.size != size_) {
      const Note refusal{.kind = Note::Kind::sizes_differ,
                         .seat = meeting_.seat,
                         .size = size_,
                         .other_seat = note.seat,
                         .other_size = note.size};
      tell(*channel, refusal);
      for (const Guest& guest : seats) {
        if (guest.channel) tell(*guest.channel, refusal);
      }
      refuse_sizes(refusal);
    }
    if (note.seat < 0 || note.seat >= size_ || hello->descriptors.size() != meeting_.descriptors.size()) return;
    vacate_if_gone(seats[note.seat]);  // A rank that timed out and came back may find its own earlier visit there.
    if (!seats[note.seat].descriptors.empty()) return tell(*channel, {.kind = Note::Kind::seat_taken});
    seats[note.seat] = {std::move(channel), std::move(hello->descriptors)};
  }

  void hand_out(Channel& guest, std::span<const Fd> all) const {
    for (;;) {
      std::vector<int> numbers;
      for (; !all.empty() && numbers.size() < shmem::kMostDescriptorsInPacket; all = all.subspan(1)) {
        numbers.push_back(all.front().get());
      }
      const Deadline deadline = Deadline::after(kHandOutNs);
      while (!send(guest, {.kind = Note::Kind::descriptors}, numbers)) {
        if (deadline.passed()) return;
        poll(nullptr, 0, 1);
      }
      if (all.empty()) return;
      await_answer(guest, deadline);
    }
  }

  const Meeting& meeting_;
  int32_t size_;
  std::string socket_name_;
  Roster present_;
  Roster ever_present_;
};

}  // namespace

std::vector<Fd> meet(const Meeting& meeting) { return Attendance(meeting).attend(); }

std::string name_ranks(std::span<const int32_t> ranks) {
  constexpr size_t kMostNamed = 16;
  std::string names;
  const size_t named = std::min(ranks.size(), kMostNamed);
  for (size_t i = 0; i < named; ++i) append_item(names, format("{}", ranks[i]), i + 1 < ranks.size() ? ", " : " and ");
  if (named < ranks.size()) names += format(" and {} more", ranks.size() - named);
  return (ranks.size() == 1 ? "rank " : "ranks ") + names;
}

}  // namespace keel::comm
