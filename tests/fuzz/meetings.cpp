// A group's meeting, with the fuzzer as a guest or as the host. Whatever it says, the rank that heard it is refused
// with a reason or waits on, and then forms a group that works with real ranks, under the same name.
#include <unistd.h>

#include <thread>

#include "checks.h"
#include "comm/group/note.h"
#include "shmem/random.h"
#include "spoil.h"
#include "target.h"
#include "wire.h"

namespace keel::fuzz {
namespace {

using comm::Note;

class Gathering {
 public:
  Gathering() {
    comm::Desk &desk = *new (desk_.as<void>()) comm::Desk{.magic = comm::kGroupMagic, .version = comm::kGroupVersion};
    if (strikes(6)) spoil_bytes({desk_.as<std::byte>(), offsetof(comm::Desk, failure_text)});
    desk.left = 1;  // So a group that does form with the fuzzer falls through at once.
  }
  Gathering(const Gathering &) = delete;
  Gathering &operator=(const Gathering &) = delete;
  ~Gathering() { keel_device_release(host_); }

  void hold() {
    std::optional<shmem::Acceptor> door;
    if (size_ > 2 || one_in(2)) door.emplace(socket_name_);
    std::string refusal;
    std::vector<std::thread> ranks;
    ranks.emplace_back([&] {
      if (const keel_status status = take_part(seat_); status != KEEL_OK) {
        require(status != KEEL_INTERNAL && status != KEEL_TIMEOUT, keel_status_name(status));
        refusal = keel_last_error();
        require_ok(take_part(seat_));
      }
    });
    if (door) {
      Wire wire = Wire::accept(*door);
      door.reset();
      be_host(wire);
    } else {
      Wire wire = Wire::connect(socket_name_);
      be_guest(wire);
    }
    for (int32_t rank = 0; rank < size_; ++rank) {
      if (rank != seat_) ranks.emplace_back([this, rank] { require_ok(take_part(rank)); });
    }
    for (std::thread &rank : ranks) rank.join();
    require(refusal.empty() || has_struck(), "a faultless peer caused a refusal", refusal);
    reach(refusal.empty() ? "waited on" : refusal.c_str());
  }

 private:
  [[nodiscard]] keel_status take_part(int32_t rank) const {
    keel_group *group = nullptr;
    const keel_status status = keel_group_join(host_, name_.c_str(), rank, size_, nullptr, 0, kPatienceNs, &group);
    if (status == KEEL_OK) require_ok(keel_group_barrier(group, nullptr, nullptr));
    keel_group_release(group);
    return status;
  }

  void be_guest(Wire &wire) const {
    Note note{.kind = Note::Kind::hello, .seat = strikes(8) ? seat_ : 1 - seat_, .size = size_};
    wire.send(note, 2, {desk_.descriptor(), wire.pulse()});
    wire.hang_up();
    while (wire.receive(note)) {
      if (note.kind == Note::Kind::descriptors) reach("guest seated");
      if (note.kind == Note::Kind::seat_taken) reach("seat taken");
    }
  }

  void be_host(Wire &wire) const {
    Note note;
    wire.receive(note);
    note = {.kind = Note::Kind::roster, .roster = below(1U << size_)};
    if (strikes(6)) note.kind = static_cast<Note::Kind>(below(7));
    wire.send(note, 6);
    std::vector<int> descriptors;
    for (int32_t seat = 0; seat < size_; ++seat) {
      descriptors.insert(descriptors.end(), {desk_.descriptor(), wire.pulse()});
      if (descriptors.size() < shmem::kMostDescriptorsInPacket && seat + 1 < size_) continue;
      note = {.kind = Note::Kind::descriptors};
      wire.send(note, 3, std::exchange(descriptors, {}));
    }
    wire.hang_up();
    while (wire.receive(note)) {
      if (note.kind == Note::Kind::thanks) reach("host thanked");
    }
  }

  keel_device *host_ = open_host();
  int32_t size_ = one_in(8) ? 5 : 2;  // The descriptors of five take two packets.
  int32_t seat_ = static_cast<int32_t>(below(size_));
  std::string name_ = format("fuzz-{:x}", shmem::random_number());
  std::string socket_name_ = format("keel-group-{}-{}", geteuid(), name_);
  Memory desk_{16 << 20};
};

void try_a_meeting() { Gathering().hold(); }

constexpr const char *kMeetingDepths[] = {"waited on",
                                          "guest seated",
                                          "seat taken",
                                          "host thanked",
                                          "ranks disagree",
                                          "has come as rank",
                                          "something unexpected",
                                          "speaks another version",
                                          "memory of another version"};

}  // namespace

const Target kMeetings{"meetings", 200, try_a_meeting, kMeetingDepths};

}  // namespace keel::fuzz
