// A `shm:` link's packets and rings. The fuzzer is the peer, in a conversation that uses every kind of each and goes
// wrong here and there. Every request ends, nothing is written past its memory, and the listener serves the next
// caller.
#include <sched.h>

#include <cstring>

#include "checks.h"
#include "comm/protocol.h"
#include "comm/shm/ring.h"
#include "comm/shm/transport.h"
#include "spoil.h"
#include "target.h"
#include "wire.h"

namespace keel::fuzz {
namespace {

using comm::Signal;
using shm::Packet;
using Say = shm::Record::Kind;

constexpr int64_t kLarge = shm::kEagerBytes + 1000;
constexpr uint64_t kOdds = 16;

class Conversation {
 public:
  Conversation(keel_listener *listener, const char *address)
      : wire_(Wire::connect(shm::socket_name(shm::name_in(address)))) {
    require_ok(keel_listener_accept(listener, &accepted_));
    shared_.version = shm::kLayoutVersion;
    std::memset(lent_.as<char>(), 'x', kLarge);
  }
  Conversation(const Conversation &) = delete;
  Conversation &operator=(const Conversation &) = delete;
  ~Conversation() {
    for (keel_event *event : {accepted_, idle_}) keel_event_release(event);
    keel_link_release(link_);
  }

  void hold() {
    if (!greet()) return reach("never accepted");
    require_ok(keel_link_probe(link_, UINT64_MAX - 7, KEEL_TAG_EXACT, &idle_));
    for (uint64_t count = 1 + below(4); count > 0; --count) {
      (this->*pick({&Conversation::give_small, &Conversation::give_large, &Conversation::give_large,
                    &Conversation::take_large, &Conversation::withdraw}))();
    }
    signal(Signal::stop, taken_);
    signal(Signal::end, 0);
    wire_.hang_up();
    finish();
  }

 private:
  struct Request {
    std::vector<char> memory;  // Of just its size.
    keel_event *event = nullptr;
  };

  bool greet() {
    Packet segment{Packet::Kind::segment};
    if (strikes(4 * kOdds)) spoil(shared_.version);
    // The writer looks at these at its first record, and then only when the ring seems full.
    if (strikes(4 * kOdds)) spoil(one_in(2) ? shared_.rings[1].slots_read : shared_.rings[1].data_read);
    signal(Signal::hello, comm::Greeting{4 << 20, shm::kEagerBytes}.pack());
    wire_.send(segment, kOdds, {segment_.descriptor()});
    // A caller that is turned away sees the socket close. One whose greeting was hidden from the listener would wait.
    if (!has_struck()) {
      require_ok(keel_event_link(accepted_, kPatienceNs, &link_));
      return true;
    }
    wire_.hang_up();
    while (wire_.receive(segment)) continue;
    return false;
  }

  void settle() {
    if (idle_) {
      for (int step = 0; step < 3; ++step) keel_event_wait(idle_, 0);
    }
    while (!has_struck() && reader_.has_record()) {
      shm::Record record;
      const Say kind = reader_.read(record);
      if (kind == Say::part) require(*reader_.take_data(record.bytes) == std::byte{'x'}, "a wrong part");
      heard_[static_cast<size_t>(kind)] += kind == Say::part ? record.bytes : 1;
      (void)reader_.release();
    }
  }

  // Only while all is well can an answer be counted on.
  void await(Say kind, int64_t count = 1) {
    int64_t &heard = heard_[static_cast<size_t>(kind)];
    for (settle(); !has_struck() && heard < count; settle()) sched_yield();
    heard = 0;
  }

  void say(Say kind, shm::Record record, int64_t data_bytes = 0) {
    if (data_bytes > 0) std::memset(writer_.take_data(data_bytes), 'x', data_bytes);
    if (strikes(kOdds)) {
      if (one_in(4)) {
        kind = static_cast<Say>(below(8));
      } else if (one_in(4)) {
        record.envelope.control = static_cast<uint64_t>(Signal::hello) + below(9);
      } else {
        spoil(record);
      }
    }
    writer_.record() = record;
    writer_.publish(kind);
    ++said_;
    if (strikes(8 * kOdds)) shared_.rings[0].slots[said_].lap = static_cast<uint32_t>(awkward_number());
    if (strikes(8 * kOdds)) spoil(shared_.sides[below(2)]);
    settle();
  }

  void signal(Signal what, uint64_t value) { say(Say::message, {.envelope = {value, static_cast<uint64_t>(what)}}); }

  void post(Packet packet, std::vector<int> descriptors = {}) {
    wire_.send(packet, kOdds / 2, std::move(descriptors));
    shared_.sides[1].mail = 1;
  }

  shm::Record next_message(int64_t bytes) {
    return {.bytes = bytes, .envelope = {++given_, static_cast<uint64_t>(Signal::message)}, .large = {given_}};
  }

  void expect(int64_t bytes) {
    Request &request = requests_.emplace_back(std::vector<char>(bytes));
    const keel_piece piece{.data = request.memory.data(), .bytes = bytes};
    accepted(keel_link_receive(link_, 0, KEEL_TAG_ANY, &piece, 1, nullptr, &request.event));
  }

  void give_small() {
    shm::Record record = next_message(pick<int64_t>({1, shm::kSmallBytes, shm::kSmallBytes + 1, shm::kEagerBytes}));
    record.small.fill(std::byte{'x'});
    const bool early = one_in(2);
    if (early) expect(record.bytes);
    say(Say::message, record, shm::message_data_bytes(record.bytes));
    if (!early) expect(record.bytes);
  }

  // From memory that is lent, or in parts of which some may be.
  void give_large() {
    shm::Record offer = next_message(kLarge);
    const uint64_t loan = given_;
    post({Packet::Kind::lend, loan, kLarge}, {lent_.descriptor()});
    offer.large.source.loan = one_in(2) ? loan : 0;
    expect(kLarge);
    say(Say::offer, offer);
    if (offer.large.source.loan == 0) {
      await(Say::pull);
      say(Say::part, {.bytes = shm::kPartBytes}, shm::kPartBytes);
      say(Say::lent_part, {.bytes = kLarge - shm::kPartBytes, .large = {.source = {loan, shm::kPartBytes}}});
    }
    await(Say::done);
    post({Packet::Kind::recall, loan});
  }

  void take_large() {
    Request &request = requests_.emplace_back(std::vector<char>(kLarge, 'x'));
    const keel_piece piece{.data = request.memory.data(), .bytes = kLarge};
    accepted(keel_link_send(link_, 0, &piece, 1, nullptr, &request.event));
    await(Say::offer);
    say(Say::pull, {.bytes = kLarge, .large = {++taken_}});
    await(Say::part, kLarge);
    say(Say::done, {.large = {taken_}});
    signal(Signal::credit, comm::Greeting::kOverhead);
  }

  void withdraw() {
    say(Say::offer, next_message(kLarge));
    signal(Signal::withdraw, given_ - 1);
    await(Say::done);
  }

  void finish() {
    accepted(keel_event_wait(idle_, kPatienceNs));
    for (const Request &request : requests_) {
      const bool right = request.event && accepted(keel_event_wait(request.event, kPatienceNs)) &&
                         request.memory == std::vector<char>(request.memory.size(), 'x');
      require(right || has_struck(), "a message of a faultless peer's is wrong");
      keel_event_release(request.event);
    }
    accepted(keel_link_close(link_, kPatienceNs));
    if (!has_struck()) reach("faultless");
  }

  Wire wire_;
  Memory segment_{sizeof(shm::Shared)};
  Memory lent_{kLarge};
  shm::Shared &shared_ = *segment_.as<shm::Shared>();
  shm::RingWriter writer_{shared_.rings[0]};
  shm::RingReader reader_{shared_.rings[1]};
  std::array<int64_t, 8> heard_{};  // By kind: records, or the bytes of parts.
  size_t said_ = 0;
  uint64_t given_ = 0;
  uint64_t taken_ = 0;

  keel_event *accepted_ = nullptr;
  keel_link *link_ = nullptr;
  keel_event *idle_ = nullptr;  // Polling it moves the link on, and it ends with the link.
  std::vector<Request> requests_;
};

// The listener may still hold the link of a caller that greeted it and hung up.
void require_service(keel_listener *listener, const char *address) {
  keel_event *event = nullptr;
  keel_link *caller = nullptr;
  require_ok(keel_link_connect(address, nullptr, 0, kPatienceNs, &event));
  require_ok(keel_event_link(event, kPatienceNs, &caller));
  keel_event_release(event);
  require_ok(keel_link_send(caller, 42, nullptr, 0, nullptr, nullptr));
  for (bool served = false; !served;) {
    keel_link *link = nullptr;
    require_ok(keel_listener_accept(listener, &event));
    require_ok(keel_event_link(event, kPatienceNs, &link));
    keel_event_release(std::exchange(event, nullptr));
    served =
        keel_link_probe(link, 42, KEEL_TAG_EXACT, &event) == KEEL_OK && keel_event_wait(event, kPatienceNs) == KEEL_OK;
    keel_event_release(event);
    keel_link_release(link);
  }
  keel_link_release(caller);
}

void try_a_link() {
  keel_listener *listener = nullptr;
  const char *address = nullptr;
  require_ok(keel_listener_create("shm:", nullptr, 0, &listener));
  require_ok(keel_listener_address(listener, &address));
  Conversation(listener, address).hold();
  if (one_in(4)) require_service(listener, address);
  keel_listener_close(listener);
  keel_listener_release(listener);
}

constexpr const char *kLinkDepths[] = {
    "faultless",     "never accepted", "record that makes no", "packet that makes no", "nonsense in the ring",
    "not asked for", "has not lent",   "outside the memory",   "was not offered",      "what was not sent",
    "out of turn",   "this version"};

}  // namespace

const Target kLinks{"links", 600, try_a_link, kLinkDepths};

}  // namespace keel::fuzz
