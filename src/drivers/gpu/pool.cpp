#include "drivers/gpu/pool.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "base/layout.h"

namespace keel::gpu {

// Eight sizes to each doubling, but a large block wastes at most 2 MiB.
int64_t Pool::block_bytes(int64_t bytes) const noexcept {
  if (source_.most_kept == 0) return std::max<int64_t>(bytes, 1);
  const auto eighth = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)) / 8);
  return round_up(std::max<int64_t>(bytes, 1), std::clamp<int64_t>(eighth, 256, 2 << 20));
}

void* Pool::take(int64_t bytes) {
  const int64_t size = block_bytes(bytes);
  if (const std::lock_guard lock(mutex_); kept_.contains(size)) {
    kept_bytes_ -= size;
    return kept_.extract(std::prev(kept_.upper_bound(size))).mapped().memory;  // The newest, so that addresses repeat.
  }
  try {
    return source_.allocate(size);
  } catch (const Error& error) {
    if (error.status() != KEEL_OUT_OF_MEMORY) throw;
  }
  empty();
  return explain([&] { return format("{} bytes", bytes); }, [&] { return source_.allocate(size); });
}

void Pool::give_back(void* memory, int64_t bytes) noexcept {
  constexpr size_t kMostBlocks = 4096;
  const int64_t size = block_bytes(bytes);
  std::unique_lock lock(mutex_);
  if (size > source_.most_kept || guard([&] { kept_.emplace(size, Block{memory, ++returns_}); }) != KEEL_OK) {
    lock.unlock();
    return source_.free(memory);
  }
  kept_bytes_ += size;
  while (kept_bytes_ > source_.most_kept || kept_.size() > kMostBlocks) {
    const auto oldest =
        kept_.extract(std::ranges::min_element(kept_, {}, [](const auto& at) { return at.second.age; }));
    kept_bytes_ -= oldest.key();
    lock.unlock();
    source_.free(oldest.mapped().memory);
    lock.lock();
  }
}

std::shared_ptr<void> Pool::lend(int64_t bytes) {
  return {take(bytes), [this, bytes](void* memory) { give_back(memory, bytes); }};
}

void Pool::empty() noexcept {
  std::unique_lock lock(mutex_);
  const auto kept = std::exchange(kept_, {});
  kept_bytes_ = 0;
  lock.unlock();
  for (const auto& [size, block] : kept) source_.free(block.memory);
}

int64_t Pool::kept_bytes() const {
  const std::lock_guard lock(mutex_);
  return kept_bytes_;
}

}  // namespace keel::gpu
