#include "comm/copies.h"

#include "base/time.h"

// The sanitizers see only what memcpy does.
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define KEEL_X86_COPIES
#include <immintrin.h>
#endif

namespace keel::comm {
namespace {

constexpr int64_t kLeastStreamedBytes = 4 << 10;
// A round ends with a timed stretch in the usual way, and then one in the other.
constexpr int64_t kRoundBytes = 4 << 20;
constexpr int64_t kStretchBytes = 128 << 10;

#ifdef KEEL_X86_COPIES

template <bool kToMemory>
[[gnu::target("avx")]] void copy_lines(std::byte* target, const std::byte* source, size_t lines) noexcept {
  auto* to = reinterpret_cast<__m256i*>(target);
  const auto* from = reinterpret_cast<const __m256i*>(source);
  for (size_t i = 0; i < 2 * lines; i += 2) {
    __builtin_prefetch(from + i + 32);
    const __m256i low = _mm256_loadu_si256(from + i);
    const __m256i high = _mm256_loadu_si256(from + i + 1);
    kToMemory ? _mm256_stream_si256(to + i, low) : _mm256_store_si256(to + i, low);
    kToMemory ? _mm256_stream_si256(to + i + 1, high) : _mm256_store_si256(to + i + 1, high);
  }
  if (kToMemory) _mm_sfence();
}

void copy(std::byte* target, const std::byte* source, size_t bytes, bool to_memory) noexcept {
  constexpr size_t kLine = 64;
  if (bytes < size_t{kLeastVectorBytes} || !__builtin_cpu_supports("avx")) {
    std::memcpy(target, source, bytes);
    return;
  }
  const size_t head = -reinterpret_cast<uintptr_t>(target) % kLine;
  const size_t lines = (bytes - head) / kLine;
  const size_t end = head + lines * kLine;
  std::memcpy(target, source, head);
  (to_memory ? copy_lines<true> : copy_lines<false>)(target + head, source + head, lines);
  std::memcpy(target + end, source + end, bytes - end);
}

#else

void copy(std::byte* target, const std::byte* source, size_t bytes, bool /*to_memory*/) noexcept {
  std::memcpy(target, source, bytes);
}

#endif

void gather_all(std::byte* target, SpanCursor& source, int64_t bytes, bool to_memory) noexcept {
  for (const std::byte* const end = target + bytes; target < end;) {
    const std::span<std::byte> run = source.take(end - target);
    copy(target, run.data(), run.size(), to_memory);
    target += run.size();
  }
}

}  // namespace

void copy_bytes(std::byte* target, const std::byte* source, size_t bytes, bool to_memory) noexcept {
  copy(target, source, bytes, to_memory);
}

void scatter_by_vectors(SpanCursor& target, const void* source, int64_t bytes, bool to_memory) noexcept {
  for (int64_t done = 0; done < bytes;) {
    const std::span<std::byte> run = target.take(bytes - done);
    copy(run.data(), static_cast<const std::byte*>(source) + done, run.size(), to_memory);
    done += std::ssize(run);
  }
}

void RingFiller::gather(std::byte* target, SpanCursor& source, int64_t bytes) noexcept {
  if (bytes < kLeastStreamedBytes) return gather_all(target, source, bytes, false);
  round_bytes_ += bytes;
  if (round_bytes_ <= kRoundBytes - 2 * kStretchBytes) return gather_all(target, source, bytes, to_memory_);

  const bool streams = to_memory_ != (round_bytes_ > kRoundBytes - kStretchBytes);
  Timing& timing = streams ? streamed_ : cached_;
  const int64_t start = now_ns();
  gather_all(target, source, bytes, streams);
  drain_.exchange(0);  // Waits for the stores.
  timing = {timing.ns + now_ns() - start, timing.bytes + bytes};
  if (round_bytes_ < kRoundBytes) return;
  // What goes to memory costs the reader more, so a small gain on this side is none.
  to_memory_ = 2 * cached_.ns * streamed_.bytes > 3 * streamed_.ns * cached_.bytes;
  round_bytes_ = 0;
  cached_ = streamed_ = {};
}

}  // namespace keel::comm
