#include "memory.h"

#include <bit>

#include "base/layout.h"
#include "runtime.h"

namespace keel::ascend {
namespace {

constexpr int64_t kLargestKept = 32 << 20;
constexpr int64_t kMostKept = 128 << 20;

// Eight sizes to each doubling, so at most an eighth is wasted.
int64_t block_bytes(int64_t bytes) noexcept {
  if (bytes > kLargestKept) return bytes;
  const auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)) / 8);
  return round_up(std::max<int64_t>(bytes, 1), std::max<int64_t>(step, 64));
}

}  // namespace

void* Pool::take_kept(int64_t bytes) noexcept {
  const std::lock_guard lock(mutex_);
  const auto found = kept_.find(block_bytes(bytes));
  if (found == kept_.end()) return nullptr;
  kept_bytes_ -= found->first;
  return kept_.extract(found).mapped();
}

bool Pool::keep(void* memory, int64_t bytes) noexcept {
  bytes = block_bytes(bytes);
  const std::lock_guard lock(mutex_);
  if (bytes > kLargestKept || kept_bytes_ + bytes > kMostKept) return false;
  if (guard([&] { kept_.emplace(bytes, memory); }) != KEEL_OK) return false;
  kept_bytes_ += bytes;
  return true;
}

void* Pool::take(int64_t bytes) {
  void* memory = take_kept(bytes);
  if (memory) return memory;
  const auto allocate = [&] {
    kind_ == Kind::device ? acl().aclrtMalloc(&memory, block_bytes(bytes), ACL_MEM_MALLOC_HUGE_FIRST)
                          : acl().aclrtMallocHost(&memory, block_bytes(bytes));
  };
  try {
    allocate();
  } catch (const Error& error) {
    if (error.status() != KEEL_OUT_OF_MEMORY) throw;
    empty();
    explain([&] { return format("{} bytes of {} memory", bytes, kind_ == Kind::device ? "device" : "pinned"); },
            allocate);
  }
  return memory;
}

void Pool::give_back(void* memory, int64_t bytes) noexcept {
  if (!keep(memory, bytes)) free(memory);
}

std::shared_ptr<std::byte> Pool::lend(int64_t bytes) {
  return {static_cast<std::byte*>(take(bytes)), [this, bytes](std::byte* memory) { give_back(memory, bytes); }};
}

void Pool::empty() noexcept {
  std::unique_lock lock(mutex_);
  const auto kept = std::exchange(kept_, {});
  kept_bytes_ = 0;
  lock.unlock();
  for (const auto& [bytes, memory] : kept) free(memory);
}

void Pool::free(void* memory) const noexcept {
  (kind_ == Kind::device ? acl().aclrtFree : acl().aclrtFreeHost).unchecked(memory);
}

}  // namespace keel::ascend
