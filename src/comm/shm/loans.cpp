#include "comm/shm/loans.h"

#include "base/error.h"
#include "base/log.h"

namespace keel::shm {

bool send_packet(const shmem::Channel& channel, const Packet& packet, int descriptor) noexcept {
  try {
    return channel.send(std::as_bytes(std::span(&packet, 1)), {&descriptor, descriptor < 0 ? 0U : 1U});
  } catch (...) {
    return false;
  }
}

Source Lender::locate(const void* address, int64_t bytes) noexcept {
  Source source{.address = reinterpret_cast<uintptr_t>(address)};
  try {
    const std::shared_ptr<shmem::Segment> segment = shmem::Segment::containing(address, bytes);
    if (segment && lend(*segment)) {
      source.loan = segment->id();
      source.offset = static_cast<const std::byte*>(address) - segment->data();
    }
  } catch (...) {
    log(KEEL_LOG_DEBUG, "a shareable tensor goes through the ring: {}", current_error().what());
  }
  return source;
}

bool Lender::lend(shmem::Segment& segment) {
  const std::lock_guard lock(mutex_);
  if (lent_.contains(segment.id())) return true;
  if (lent_.size() + recalls_.size() >= kMostLoans) return false;
  const shmem::Fd descriptor = segment.descriptor(shmem::Access::read_only);
  segment.tell_when_freed(weak_from_this());
  recalls_.reserve(kMostLoans);  // So that moving an id there cannot fail.
  lent_.insert(segment.id());
  if (!send_packet(*channel_, {Packet::Kind::lend, segment.id(), segment.size()}, descriptor.get())) {
    lent_.erase(segment.id());
    return false;
  }
  peer_.mail.store(1);
  return true;
}

void Lender::segment_freed(uint64_t id) noexcept {
  const std::lock_guard lock(mutex_);
  if (!channel_) return;
  recalls_.insert(lent_.extract(id));
  std::erase_if(recalls_, [&](uint64_t loan) { return send_packet(*channel_, {Packet::Kind::recall, loan}); });
  has_recalls_ = !recalls_.empty();
  peer_.mail.store(1);
}

void Lender::stop() noexcept {
  const std::lock_guard lock(mutex_);
  channel_ = nullptr;
}

void Borrower::add(const Packet& packet, shmem::Fd descriptor) {
  if (segments_.size() >= kMostLoans || packet.bytes <= 0) fail(KEEL_PROTOCOL_ERROR, "the peer lent what it may not");
  segments_[packet.loan] = shmem::Segment::open(std::move(descriptor), packet.bytes, shmem::Access::read_only,
                                                shmem::Segment::Use::plumbing);
}

const std::byte* Borrower::find(const Source& source, int64_t bytes) const {
  const auto found = segments_.find(source.loan);
  if (found == segments_.end()) return nullptr;
  const shmem::Segment& segment = *found->second;
  if (bytes <= 0 || bytes > segment.size() || source.offset > static_cast<uint64_t>(segment.size() - bytes)) {
    fail(KEEL_PROTOCOL_ERROR, "the peer named bytes outside the memory that it lent");
  }
  return segment.data() + source.offset;
}

}  // namespace keel::shm
