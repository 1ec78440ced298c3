#include "comm/shm/connection.h"

#include <sched.h>
#include <sys/socket.h>

#include "comm/shm/transport.h"
#include "shmem/random.h"

namespace keel::shm {
namespace {

// A caller that only ever polls must learn of a death too.
constexpr uint32_t kIdlePollsPerSocketRead = 1024;
constexpr uint32_t kIdlePollsPerCoreCheck = 32;
constexpr int kMostPacketsAtOnce = 4096;

}  // namespace

Connection::~Connection() {
  if (lender_) lender_->stop();
  // After a mere store, Arm may let the peer see offered memory being reused before it sees this.
  if (own_) own_->gone.exchange(1);
}

void Connection::make_segment() {
  std::shared_ptr<shmem::Segment> segment = shmem::Segment::create(sizeof(Shared), shmem::Segment::Use::plumbing);
  auto& shared = *reinterpret_cast<Shared*>(segment->data());
  shared.version = kLayoutVersion;
  shared.cookie = shmem::random_number();
  const shmem::Fd descriptor = segment->descriptor(shmem::Access::read_write);
  use_segment(std::move(segment), 0);
  if (!send_packet(*channel_, {Packet::Kind::segment}, descriptor.get())) fail(KEEL_PEER_LOST, "the listener hung up");
}

void Connection::use_segment(std::shared_ptr<shmem::Segment> segment, size_t side) {
  auto& shared = *reinterpret_cast<Shared*>(segment->data());
  if (shared.version != kLayoutVersion) fail(KEEL_PROTOCOL_ERROR, "the peer's rings are of another version");
  lender_ = std::make_shared<Lender>(*channel_, shared.sides[1 - side]);
  segment_ = std::move(segment);
  cookie_ = shared.cookie;
  own_ = &shared.sides[side];
  peer_ = &shared.sides[1 - side];
  own_->cookie_address = reinterpret_cast<uintptr_t>(&shared.cookie);
  writer_ = RingWriter(shared.rings[side]);
  reader_ = RingReader(shared.rings[1 - side]);
}

void Connection::read_socket() {
  if (own_) own_->mail.exchange(0);  // Unlike a store, it comes before the socket is read.
  try {
    for (int count = 0; !lost_; ++count) {
      if (count == kMostPacketsAtOnce) fail(KEEL_PROTOCOL_ERROR, "the peer floods the socket");
      Packet packet{};
      std::optional<shmem::Channel::Packet> got = channel_->receive(std::as_writable_bytes(std::span(&packet, 1)));
      if (!got) return;
      if (got->bytes != sizeof packet) fail(KEEL_PROTOCOL_ERROR, "the peer sent a packet of {} bytes", got->bytes);
      take_packet(packet, std::move(got->descriptors));
    }
  } catch (const Error& error) {
    if (error.status() != KEEL_PEER_LOST) throw;
    lost_ = error;
  }
}

void Connection::take_packet(const Packet& packet, std::vector<shmem::Fd> descriptors) {
  const auto is = [&](Packet::Kind kind, size_t descriptor_count) {
    return packet.kind == kind && descriptors.size() == descriptor_count &&
           !segment_ == (kind == Packet::Kind::segment);
  };
  if (is(Packet::Kind::segment, 1)) {
    use_segment(shmem::Segment::open(std::move(descriptors[0]), sizeof(Shared), shmem::Access::read_write,
                                     shmem::Segment::Use::plumbing),
                1);
  } else if (is(Packet::Kind::lend, 1)) {
    borrower_.add(packet, std::move(descriptors[0]));
  } else if (is(Packet::Kind::recall, 0)) {
    borrower_.remove(packet.loan);
    wake_peer(Side::kWantsRecords);  // It may have more, that the socket had no room for.
  } else if (!is(Packet::Kind::bell, 0)) {
    fail(KEEL_PROTOCOL_ERROR, "the peer sent a packet that makes no sense");
  }
}

// A socket that is too full for the bell is readable anyway.
void Connection::ring_bell() noexcept {
  if (peer_->asleep.exchange(Side::kAwake) == Side::kAwake) return;
  const Packet bell{Packet::Kind::bell};
  try {
    (void)channel_->send(std::as_bytes(std::span(&bell, 1)), {});
  } catch (...) {
    shutdown(channel_->descriptor(), SHUT_RDWR);  // A peer that cannot be woken would otherwise sleep for ever.
  }
}

bool Connection::shares_core() const noexcept {
  const auto cpu = static_cast<uint32_t>(sched_getcpu() + 1);
  if (own_->cpu.load(std::memory_order_relaxed) != cpu) own_->cpu.store(cpu, std::memory_order_relaxed);
  return cpu != 0 && peer_->cpu.load(std::memory_order_relaxed) == cpu;
}

int32_t Connection::progress(keel_transport_sink& sink) {
  if (!own_ || armed_ || own_->mail.load(std::memory_order_relaxed) || ++idle_polls_ % kIdlePollsPerSocketRead == 0) {
    if (std::exchange(armed_, false) && own_) own_->asleep.store(Side::kAwake);
    read_socket();
  }
  if (!own_ && !lost_) return KEEL_TRANSPORT_IDLE;
  bool moved = reader_.has_record() && read_records(sink);
  if (lost_ && !moved) throw Error(*lost_);
  if (!outgoing_.empty() || !streams_.empty()) moved |= write_waiting(sink);
  if (!direct_.empty()) {
    copy_directly(sink);
    moved = true;
  }
  lender_->retry_recalls();
  if (!moved && idle_polls_ % kIdlePollsPerCoreCheck == 1) crowded_ = shares_core();
  if (!moved) return crowded_ ? KEEL_TRANSPORT_CROWDED : KEEL_TRANSPORT_IDLE;
  idle_polls_ = 0;
  return KEEL_TRANSPORT_MOVED;
}

bool Connection::has_work() {
  if (lost_ || !direct_.empty() || reader_.has_record()) return true;
  if (!outgoing_.empty()) return writer_.has_room(outgoing_.front().data_bytes());
  return !streams_.empty() && writer_.has_room(kPartBytes);
}

// The flag is set before the last look, and the peer reads it after its write, so one of the two sees the other.
void Connection::arm(int32_t& descriptor, int64_t& timeout_ns) {
  descriptor = channel_->descriptor();
  armed_ = true;
  if (own_) own_->asleep.store(outgoing_.empty() && streams_.empty() ? Side::kWantsRecords : Side::kWantsRoomToo);
  if (has_work()) timeout_ns = 0;
}

void Connection::describe(keel_fact_fn add, void* sink) const {
  const std::pair<const char*, int64_t> facts[] = {{"peer_pid", channel_->peer_pid()},
                                                   {"mapped_tensors", borrower_.count()},
                                                   {"mapped_copy_bytes", mapped_bytes_},
                                                   {"kernel_copy_bytes", kernel_bytes_}};
  for (const auto& [name, value] : facts) {
    const keel_attr fact{.name = name, .kind = KEEL_ATTR_INT, .integer = value};
    add(sink, &fact);
  }
}

}  // namespace keel::shm
