// A value in memory that anyone may overwrite, and whose writer may stop at any instant. A reader gets it whole or not
// at all, and never waits.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <optional>

#include "base/process.h"

namespace keel {

template <class T>
class Sealed {
 public:
  void write(const T& value) noexcept {
    const auto words = std::bit_cast<Words>(value);
    for (size_t i = 0; i < words.size(); ++i) words_[i].store(words[i], std::memory_order_relaxed);
    // Of two processes that each write and then read the other's, one at least sees the new value.
    seal_.store(seal_of(words));
  }

  [[nodiscard]] std::optional<T> read() const noexcept {
    constexpr int kTries = 16;  // They outlast a write in progress.
    for (int tries = 0; tries < kTries; ++tries, relax()) {
      const uint64_t seal = seal_.load();
      Words words;
      for (size_t i = 0; i < words.size(); ++i) words[i] = words_[i].load(std::memory_order_relaxed);
      if (seal == seal_of(words)) return std::bit_cast<T>(words);
    }
    return std::nullopt;
  }

  // Unchecked, to pass over a value that is plainly of no use.
  [[nodiscard]] int64_t first_word() const noexcept { return static_cast<int64_t>(words_[0].load()); }

 private:
  static_assert(std::has_unique_object_representations_v<T> && sizeof(T) % sizeof(uint64_t) == 0);
  using Words = std::array<uint64_t, sizeof(T) / sizeof(uint64_t)>;

  static uint64_t seal_of(const Words& words) noexcept {
    uint64_t seal = 0x6B65'656C'7365'616C;
    for (const uint64_t word : words) seal = std::rotl((seal ^ word) * 0x9E37'79B9'7F4A'7C15, 29);
    return seal;
  }

  std::atomic<uint64_t> seal_;
  std::array<std::atomic<uint64_t>, sizeof(T) / sizeof(uint64_t)> words_;
};

}  // namespace keel
