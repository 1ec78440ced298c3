// Where vector code puts its result, and how that should travel. The choice never changes a bit.
#pragma once

#include <cstddef>
#include <cstdint>

namespace keel::host {

inline constexpr int64_t kLineBytes = 64;

enum class Reach : uint8_t {
  near,      // The operands are small, or the memory after them is another thread's.
  far,       // They are parts of long walks through memory, which are worth fetching ahead.
  streamed,  // And the result goes past the caches, which saves reading it first. The writer must hold a StreamFence.
};

template <class T>
struct Sink {
  Sink(T* first, Reach wanted = Reach::near)  // NOLINT(google-explicit-constructor): a plain pointer is near.
      : at(first),
        reach(wanted == Reach::streamed && reinterpret_cast<uintptr_t>(first) % kLineBytes != 0 ? Reach::far : wanted) {
  }

  template <class Other>
  [[nodiscard]] Sink<Other> as() const {
    return {static_cast<Other*>(at), reach};
  }
  [[nodiscard]] Sink after(int64_t count) const { return {at + count, reach}; }

  T* at;
  Reach reach;  // Only whole lines are streamed.
};

// For a result that replaces an input, whose lines have been read anyway.
constexpr Reach unstreamed(Reach reach) { return reach == Reach::streamed ? Reach::far : reach; }

// Streamed stores are not ordered with the one that reports a tile done, until this ends.
class StreamFence {
 public:
  explicit StreamFence(Reach reach) : reach_(reach) {}
  StreamFence(const StreamFence&) = delete;
  StreamFence& operator=(const StreamFence&) = delete;
  ~StreamFence() {
    if (reach_ != Reach::streamed) return;
#ifdef __x86_64__
    __builtin_ia32_sfence();
#endif
  }

 private:
  Reach reach_;
};

}  // namespace keel::host
