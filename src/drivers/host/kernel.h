// A kernel is a node, or several fused, planned for concrete layouts.
//
// It runs as a sequence of phases. A phase is a set of tiles that may run in any order, on any threads. Aim for tiles
// of 10 to 100 µs: urgent work waits for the tiles in progress, and a phase of one tile wakes no other thread.
#pragma once

#include <keel/driver_program.h>

#include <cstddef>
#include <cstdint>

#include "base/layout.h"

namespace keel::host {

// The memory of one command.
struct Frame {
  const keel_buffer* buffers;
  std::byte* scratch;            // Kept from one phase of a kernel to the next, even across a yield.
  std::byte* staging = nullptr;  // Of a kernel that is made of others: where they leave values for each other.
};

struct Tile {
  int64_t phase;
  int64_t index;
  int32_t lane;  // No two tiles in progress have the same one.
};

// A planned array in a kernel's scratch.
template <class T>
struct Scratch {
  int64_t offset = 0;
  int64_t lane_bytes = 0;

  [[nodiscard]] T* in(const Frame& frame, int32_t lane = 0) const {
    return reinterpret_cast<T*>(frame.scratch + offset + lane * lane_bytes);
  }
};

// For counts that no one tensor bounds. A product that overflows is INT64_MAX, which Kernel::reserve refuses.
inline int64_t checked_product(std::initializer_list<int64_t> factors) {
  int64_t result = 1;
  for (const int64_t factor : factors) {
    if (__builtin_mul_overflow(result, factor, &result)) result = INT64_MAX;
  }
  return result;
}

class Kernel {
 public:
  static constexpr int64_t kNoMorePhases = -1;
  static constexpr int64_t kExchange = -2;  // The phase has no tiles, and involves other ranks.

  Kernel() = default;
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  virtual ~Kernel() = default;

  // Asked once the phases before have ended, so the answer may depend on what they left in scratch.
  [[nodiscard]] virtual int64_t tiles(const Frame& frame, int64_t phase) const = 0;
  // Throws an Error for a bad value in a tensor.
  virtual void run(const Frame& frame, Tile tile) const = 0;
  // Runs a kExchange phase on the launching thread, and gives a KEEL_LAUNCH_ value. Unless that says done, the next
  // launch calls it again.
  virtual int32_t exchange(const Frame& /*frame*/, int64_t /*phase*/, const keel_launch_args& /*args*/) const {
    return KEEL_LAUNCH_DONE;
  }

  [[nodiscard]] int64_t scratch_bytes() const noexcept { return scratch_bytes_; }

  const char* name = "";  // The operator's, for messages.
  int32_t node = 0;       // The first of its nodes.

 protected:
  // Room for `count` values in each of `lanes`.
  template <class T>
  Scratch<T> reserve(int64_t count, int32_t lanes = 1) {
    const int64_t offset = scratch_bytes_;
    return {offset, reserve_bytes(count, sizeof(T), lanes)};
  }

 private:
  int64_t reserve_bytes(int64_t count, int64_t size, int32_t lanes);

  int64_t scratch_bytes_ = 0;
};

}  // namespace keel::host
