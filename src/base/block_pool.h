// Reuses blocks of one size that one thread allocates and another frees, as happens to commands. With malloc, a burst
// of them grows the heap and gives it back, and the page faults cost more than all the rest of a submission.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>

namespace keel {

// Nobody ever waits for it, so it stays usable in a forked child.
class BlockPool {
 public:
  // `bytes` is always the same.
  void* take(size_t bytes) {
    Block* block = nullptr;
    if (!taking_.test_and_set(std::memory_order_acquire)) {
      block = ready_ ? ready_ : take_returned();
      ready_ = block ? block->next : nullptr;
      taking_.clear(std::memory_order_release);
    }
    return block ? block : ::operator new(bytes);
  }

  void give_back(void* memory) noexcept {
    if (returned_count_.fetch_add(1, std::memory_order_relaxed) >= kMostReturned) return ::operator delete(memory);
    auto* const block = new (memory) Block{returned_.load(std::memory_order_relaxed)};
    while (!returned_.compare_exchange_weak(block->next, block, std::memory_order_release, std::memory_order_relaxed)) {
    }
  }

  void free_all() noexcept {
    if (taking_.test_and_set(std::memory_order_acquire)) return;
    for (Block* block : {std::exchange(ready_, nullptr), take_returned()}) {
      while (block) ::operator delete(std::exchange(block, block->next));
    }
    taking_.clear(std::memory_order_release);
  }

 private:
  struct Block {
    Block* next;
  };

#ifdef __SANITIZE_ADDRESS__
  static constexpr int64_t kMostReturned = 0;  // Reuse would hide a use after free.
#else
  static constexpr int64_t kMostReturned = 4096;
#endif

  // Taking the whole list at once is what makes it safe without a lock.
  Block* take_returned() noexcept {
    returned_count_.store(0, std::memory_order_relaxed);
    return returned_.exchange(nullptr, std::memory_order_acquire);
  }

  std::atomic_flag taking_;
  Block* ready_ = nullptr;
  alignas(64) std::atomic<Block*> returned_{nullptr};
  std::atomic<int64_t> returned_count_{0};
};

}  // namespace keel
