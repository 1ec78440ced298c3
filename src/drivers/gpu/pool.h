// A caching allocator. Vendors are slow to allocate and wait for the device to free, so what is freed is kept.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

namespace keel::gpu {

class Pool {
 public:
  struct Source {
    std::function<void*(int64_t bytes)> allocate;  // Throws KEEL_OUT_OF_MEMORY.
    std::function<void(void* memory)> free;        // Never throws.
    int64_t most_kept;                             // Bytes. With 0, sizes are not rounded up either.
  };

  explicit Pool(Source source) : source_(std::move(source)) {}

  void* take(int64_t bytes);
  // No unfinished work may use it.
  void give_back(void* memory, int64_t bytes) noexcept;
  // It goes back with its last owner.
  std::shared_ptr<void> lend(int64_t bytes);
  // Frees what is being kept.
  void empty() noexcept;
  [[nodiscard]] int64_t kept_bytes() const;

 private:
  struct Block {
    void* memory;
    uint64_t age;
  };

  [[nodiscard]] int64_t block_bytes(int64_t bytes) const noexcept;

  Source source_;
  mutable std::mutex mutex_;
  std::multimap<int64_t, Block> kept_;
  int64_t kept_bytes_ = 0;
  uint64_t returns_ = 0;
};

}  // namespace keel::gpu
