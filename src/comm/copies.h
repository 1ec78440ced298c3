// Copies into and out of memory that another core has just used. memcpy takes string instructions for these, which
// decide for themselves whether to go through the cache, and then reach half the speed.
#pragma once

#include <array>
#include <atomic>

#include "base/spans.h"

namespace keel::comm {

// Shorter copies are memcpy's.
inline constexpr int64_t kLeastVectorBytes = 1024;

// No cache would hold such a message, so its bytes go straight to memory.
constexpr bool outgrows_caches(int64_t message_bytes) { return message_bytes > 8 << 20; }

void copy_bytes(std::byte* target, const std::byte* source, size_t bytes, bool to_memory) noexcept;
void scatter_by_vectors(SpanCursor& target, const void* source, int64_t bytes, bool to_memory) noexcept;

inline void scatter(SpanCursor& target, const void* source, int64_t bytes, bool to_memory = false) noexcept {
  bytes < kLeastVectorBytes ? target.scatter(source, bytes) : scatter_by_vectors(target, source, bytes, to_memory);
}

// Fills a ring. If the reader shares a cache with this core, ordinary stores are twice as fast as stores that go to
// memory. Between chiplets or sockets it is the other way round. Threads move, and a virtual machine does not say where
// its cores are, so this keeps timing both ways.
class RingFiller {
 public:
  void gather(std::byte* target, SpanCursor& source, int64_t bytes) noexcept;
  void copy(std::byte* target, const std::byte* source, int64_t bytes) noexcept {
    if (bytes < kLeastVectorBytes) return (void)std::memcpy(target, source, bytes);
    const keel_span span{const_cast<std::byte*>(source), bytes};
    SpanCursor cursor({&span, 1, bytes});
    gather(target, cursor, bytes);
  }

 private:
  struct Timing {
    int64_t ns = 0;
    int64_t bytes = 0;
  };

  bool to_memory_ = false;
  int64_t round_bytes_ = 0;
  Timing cached_;
  Timing streamed_;
  std::atomic<int> drain_{0};
};

}  // namespace keel::comm
