// Collects the cache lines for a Lookahead. Those that there is no room for are left to be read when needed.
#pragma once

#include <algorithm>

#include "base/layout.h"
#include "drivers/host/simd/attention.h"

namespace keel::host {

class LineList {
 public:
  static constexpr int64_t kRoom = 2048;  // More might not stay in a core's own cache.

  LineList(const Attention& math, const std::byte** room) : math_(math), lines_(room) {}

  void add(const std::byte* first, int64_t bytes) {
    const int64_t count = std::min(lines_in(first, bytes), kRoom - count_);
    math_.list(first, Lookahead::kEntryBytes, count, lines_ + count_);
    count_ += count;
  }

  void add_rows(const std::byte* first, int64_t bytes, int64_t stride, int64_t rows) {
    if (stride == bytes) return add(first, rows * bytes);
    const int64_t each = lines_in(first, bytes);
    for (int64_t row = 0; row < rows && count_ + each <= kRoom; ++row) {
      for (int64_t line = 0; line < each; ++line)
        lines_[count_++] = first + row * stride + line * Lookahead::kEntryBytes;
    }
  }

  // Leaves the list empty. The result is good until more is added.
  [[nodiscard]] Lookahead take() {
    for (; count_ % Lookahead::kStreams != 0; ++count_) lines_[count_] = lines_[count_ - 1];
    const Lookahead ahead{lines_, count_ / Lookahead::kStreams};
    count_ = 0;
    return ahead;
  }

 private:
  static int64_t lines_in(const std::byte* first, int64_t bytes) {
    return divide_up(static_cast<int64_t>(reinterpret_cast<uintptr_t>(first) % kCacheLine) + bytes,
                     Lookahead::kEntryBytes);
  }

  const Attention& math_;
  const std::byte** lines_;
  int64_t count_ = 0;
};

}  // namespace keel::host
