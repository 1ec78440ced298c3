// Shareable tensors that one side has had the other map, read-only, so that messages from them take one plain copy.
// A loan lasts until the tensor is freed or the link ends.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "comm/shm/layout.h"
#include "shmem/channel.h"
#include "shmem/segment.h"

namespace keel::shm {

// Each takes one of the borrower's mappings, of which the kernel allows about 65,000.
inline constexpr size_t kMostLoans = 1024;

// False if the socket is full or the peer has gone. Reading from the channel tells of the second.
bool send_packet(const shmem::Channel& channel, const Packet& packet, int descriptor = -1) noexcept;

class Lender final : public shmem::Segment::Lender, public std::enable_shared_from_this<Lender> {
 public:
  Lender(const shmem::Channel& channel, Side& peer) noexcept : channel_(&channel), peer_(peer) {}

  // Lends the segment that holds these bytes, if there is one and that can be done now.
  [[nodiscard]] Source locate(const void* address, int64_t bytes) noexcept;
  void retry_recalls() noexcept {
    if (has_recalls_.load(std::memory_order_relaxed)) segment_freed(0);
  }
  // Before the channel goes. Another thread may hold this object for longer.
  void stop() noexcept;

  void segment_freed(uint64_t id) noexcept override;

 private:
  bool lend(shmem::Segment& segment);

  std::mutex mutex_;
  const shmem::Channel* channel_;
  Side& peer_;
  std::unordered_set<uint64_t> lent_;
  std::unordered_set<uint64_t> recalls_;  // That the socket had no room for.
  std::atomic<bool> has_recalls_{false};
};

class Borrower {
 public:
  void add(const Packet& packet, shmem::Fd descriptor);
  void remove(uint64_t loan) noexcept { segments_.erase(loan); }
  [[nodiscard]] int64_t count() const noexcept { return std::ssize(segments_); }

  // Null if that segment is not mapped here. The result lasts until `remove`.
  [[nodiscard]] const std::byte* find(const Source& source, int64_t bytes) const;

 private:
  std::unordered_map<uint64_t, std::shared_ptr<shmem::Segment>> segments_;
};

}  // namespace keel::shm
