// Device memory, and pinned host memory. Allocating and freeing need a thread that is on the device.
#pragma once

#include <keel/driver_program.h>

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>

namespace keel::ascend {

// A keel_buffer's `memory` is the device pointer itself, so that another library's can be wrapped.
inline std::byte* address_of(const keel_buffer& buffer) {
  return static_cast<std::byte*>(buffer.memory) + buffer.offset;
}

// CANN is slow to allocate, so some of what is freed is kept for the next who asks.
class Pool {
 public:
  enum class Kind : uint8_t { device, pinned };
  explicit Pool(Kind kind) noexcept : kind_(kind) {}

  // It is aligned to 64 bytes.
  void* take(int64_t bytes);
  // No unfinished work may use it.
  void give_back(void* memory, int64_t bytes) noexcept;
  // These two do likewise if that needs no call to CANN, and so serve any thread. Otherwise they give null or false.
  void* take_kept(int64_t bytes) noexcept;
  bool keep(void* memory, int64_t bytes) noexcept;
  // It goes back with its last owner.
  std::shared_ptr<std::byte> lend(int64_t bytes);
  // Frees what is being kept.
  void empty() noexcept;

 private:
  void free(void* memory) const noexcept;

  Kind kind_;
  std::mutex mutex_;
  std::multimap<int64_t, void*> kept_;
  int64_t kept_bytes_ = 0;
};

}  // namespace keel::ascend
