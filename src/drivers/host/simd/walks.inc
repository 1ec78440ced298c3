// Long walks through memory: fetching ahead, and storing past the caches.

// Far enough to cover the latency of memory, and near enough to stay in the first cache.
constexpr int64_t kFetchDistance = 1536;

// Asks for bytes that need not exist, at `distance` from `now`.
template <int64_t kBytes>
HWY_INLINE void fetch_ahead(const void* now, int64_t distance = kFetchDistance) {
#pragma GCC unroll 8
  for (int64_t at = 0; at < kBytes; at += kLineBytes) {
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(now) + distance + at));
  }
}

// What a loop does before it writes so many bytes at `now`.
template <int64_t kBytes>
HWY_INLINE void fetch_to_write(Reach reach, const void* now, int64_t distance = kFetchDistance) {
  if (reach == Reach::far) fetch_ahead<kBytes>(now, distance);
}

// Streams whole lines that a loop has just put together. `kStep` is the size of the stores that made them.
template <int64_t kBytes, int64_t kStep = HWY_LANES(uint8_t)>
HWY_INLINE void stream_lines(const void* from, void* to) {
  static_assert(kBytes % kLineBytes == 0);
  if constexpr (HWY_ARCH_X86 && kStep >= 16) {
    const hn::CappedTag<uint8_t, kStep> tag;
#pragma GCC unroll 8
    for (int64_t at = 0; at < kBytes; at += kStep) {
      hn::Stream(hn::LoadU(tag, static_cast<const uint8_t*>(from) + at), tag, static_cast<uint8_t*>(to) + at);
    }
  } else {
    std::memcpy(to, from, kBytes);
  }
}
