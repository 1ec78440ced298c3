// The two ends of a ring. Each keeps its position in private memory, and trusts nothing that it reads from the other.
#pragma once

#include <cstring>

#include "base/error.h"
#include "base/layout.h"
#include "comm/shm/layout.h"

namespace keel::shm {

// A record's data starts on a line and never wraps. Gives its position, given where the last record's ended.
inline uint64_t place_data(uint64_t position, int64_t bytes) noexcept {
  const uint64_t before_end = kDataBytes - position % kDataBytes;
  return static_cast<uint64_t>(bytes) <= before_end ? position : position + before_end;
}

class RingWriter {
 public:
  RingWriter() = default;
  explicit RingWriter(Ring& ring) noexcept : ring_(&ring) {}

  // For one more record, with this much data.
  [[nodiscard]] bool has_room(int64_t data_bytes) {
    if (seems_to_have_room(data_bytes)) return true;
    if (!ring_) return false;
    const uint64_t slots_read = ring_->slots_read.load();
    const uint64_t data_read = ring_->data_read.load();
    if (slots_written_ - slots_read > kSlots || data_written_ - data_read > kDataBytes) {
      fail(KEEL_PROTOCOL_ERROR, "the peer's position in the ring is impossible");
    }
    slot_limit_ = slots_read + kSlots;
    data_limit_ = data_read + kDataBytes;
    return seems_to_have_room(data_bytes);
  }

  // These follow `has_room`, in this order.
  [[nodiscard]] std::byte* take_data(int64_t bytes) noexcept {
    const uint64_t start = place_data(data_written_, bytes);
    data_written_ = start + round_up(bytes, kLine);
    return &ring_->data[start % kDataBytes];
  }
  [[nodiscard]] Record& record() const noexcept { return ring_->slots[slots_written_ % kSlots].record; }
  void publish(Record::Kind kind) noexcept {
    Slot& slot = ring_->slots[slots_written_ % kSlots];
    slot.kind = kind;
    // An exchange would come a moment after the other stores, and the reader would take the line away in between.
    slot.lap.store(static_cast<uint32_t>(slots_written_++ / kSlots) + 1, std::memory_order_release);
#ifdef __SANITIZE_THREAD__
    slot.lap.fetch_add(0);  // It knows no fences.
#else
    std::atomic_thread_fence(std::memory_order_seq_cst);  // Before asking whether the reader sleeps.
#endif
  }

 private:
  [[nodiscard]] bool seems_to_have_room(int64_t data_bytes) const noexcept {
    return slots_written_ < slot_limit_ && place_data(data_written_, data_bytes) + data_bytes <= data_limit_;
  }

  Ring* ring_ = nullptr;
  uint64_t slots_written_ = 0;
  uint64_t data_written_ = 0;
  uint64_t slot_limit_ = 0;
  uint64_t data_limit_ = 0;
};

class RingReader {
 public:
  RingReader() = default;
  explicit RingReader(Ring& ring) noexcept : ring_(&ring) {}

  [[nodiscard]] bool has_record() const {
    if (!ring_) return false;
    const uint32_t ahead = next().lap.load() - static_cast<uint32_t>(slots_read_ / kSlots);
    if (ahead > 1) fail(KEEL_PROTOCOL_ERROR, "the peer wrote nonsense in the ring");
    return ahead == 1;
  }

  // These follow `has_record`, in this order.
  Record::Kind read(Record& record) const noexcept {
    Record::Kind kind = next().kind;
    std::memcpy(&record, &next().record, sizeof record);
    asm volatile("" : "+m"(record), "+r"(kind));  // The compiler must not go back to the slot for them.
    return kind;
  }
  [[nodiscard]] const std::byte* take_data(int64_t bytes) {
    if (bytes <= 0 || bytes > kEagerBytes) fail(KEEL_PROTOCOL_ERROR, "the peer wrote a record of {} bytes", bytes);
    const uint64_t start = place_data(data_read_, bytes);
    data_read_ = start + round_up(bytes, kLine);
    return &ring_->data[start % kDataBytes];
  }
  // True if the writer has been told of the room. It can only lack slots when all are full, so that need not be often.
  [[nodiscard]] bool release() noexcept {
    if (++slots_read_ % (kSlots / 8) != 0 && data_told_ == data_read_) return false;
    ring_->data_read.store(data_told_ = data_read_, std::memory_order_release);
    ring_->slots_read.store(slots_read_);
    return true;
  }

 private:
  [[nodiscard]] const Slot& next() const noexcept { return ring_->slots[slots_read_ % kSlots]; }

  Ring* ring_ = nullptr;
  uint64_t slots_read_ = 0;
  uint64_t data_read_ = 0;
  uint64_t data_told_ = 0;
};

}  // namespace keel::shm
