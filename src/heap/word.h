// One aligned element of 4 or 8 bytes that other processes may be using at the same time.
#pragma once

#include <keel/heap.h>

#include <atomic>
#include <bit>
#include <cstddef>

#include "base/dtype.h"
#include "base/float_mode.h"

namespace keel::comm {

// Values are an integer's, or a float's bits as the signed integer of its size.
class Word {
 public:
  Word(std::byte* address, keel_dtype dtype) noexcept : address_(address), dtype_(dtype) {}

  [[nodiscard]] std::byte* address() const noexcept { return address_; }
  [[nodiscard]] int64_t load() const noexcept { return apply(KEEL_ATOMIC_FETCH, 0, 0); }

  // Gives what was there. A float's operation is not bitwise.
  int64_t apply(keel_atomic_operation operation, int64_t value,
                int64_t expected) const noexcept {  // NOLINT(*-nodiscard)
    return dtype_size(dtype_) == 8
               ? apply<int64_t, double>(operation, value, expected)
               : apply<int32_t, float>(operation, static_cast<int32_t>(value), static_cast<int32_t>(expected));
  }

 private:
  template <class Bits, class Real>
  [[nodiscard]] Bits apply(keel_atomic_operation operation, Bits value, Bits expected) const noexcept {
    const std::atomic_ref word(*reinterpret_cast<Bits*>(address_));
    static_assert(word.is_always_lock_free, "a lock would belong to one process");
    switch (operation) {
      case KEEL_ATOMIC_SET:
        return word.exchange(value);
      case KEEL_ATOMIC_COMPARE_SWAP:
        word.compare_exchange_strong(expected, value);
        return expected;
      case KEEL_ATOMIC_ADD:
        return is_in(kIndices, dtype_) ? word.fetch_add(value) : add_real(word, std::bit_cast<Real>(value));
      case KEEL_ATOMIC_AND:
        return word.fetch_and(value);
      case KEEL_ATOMIC_OR:
        return word.fetch_or(value);
      case KEEL_ATOMIC_XOR:
        return word.fetch_xor(value);
      default:
        return word.load();
    }
  }

  template <class Bits, class Real>
  static Bits add_real(std::atomic_ref<Bits> word, Real value) noexcept {
    const DefaultFloatMode mode;
    Bits seen = word.load();
    while (!word.compare_exchange_weak(seen, std::bit_cast<Bits>(std::bit_cast<Real>(seen) + value))) {
    }
    return seen;
  }

  std::byte* address_;
  keel_dtype dtype_;
};

// What a wait is for.
struct Condition {
  // Once it has held, the word is not looked at again.
  [[nodiscard]] bool holds() noexcept {
    if (held) return true;
    seen = word.load();
    const bool results[] = {seen == value, seen != value, (seen < value), seen <= value, (seen > value), seen >= value};
    return held = results[comparison];
  }

  Word word;
  keel_comparison comparison;
  int64_t value;
  int64_t seen = 0;
  bool held = false;
};

}  // namespace keel::comm
