// Walking the spans of a transfer, for the core and for transports.
#pragma once

#include <keel/transport.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>

namespace keel {

class SpanCursor {
 public:
  SpanCursor() = default;
  explicit SpanCursor(const keel_transfer& transfer) noexcept : span_(transfer.spans), left_(transfer.bytes) {}

  [[nodiscard]] int64_t left() const noexcept { return left_; }

  // Moves past the next bytes that lie together, at most `most` of them, and gives them. Some must be left.
  std::span<std::byte> take(int64_t most) noexcept {
    const int64_t bytes = std::min(most, span_->bytes - offset_);
    std::byte* const first = static_cast<std::byte*>(span_->address) + offset_;
    left_ -= bytes;
    offset_ += bytes;
    if (offset_ == span_->bytes) {
      ++span_;
      offset_ = 0;
    }
    return {first, static_cast<size_t>(bytes)};
  }

  // These move past `bytes`, which is at most `left()`.
  void skip(int64_t bytes) noexcept {
    while (bytes > 0) bytes -= std::ssize(take(bytes));
  }
  void gather(void* target, int64_t bytes) noexcept {
    for (int64_t done = 0; done < bytes;) {
      const std::span<std::byte> run = take(bytes - done);
      std::memcpy(static_cast<std::byte*>(target) + done, run.data(), run.size());
      done += std::ssize(run);
    }
  }
  void scatter(const void* source, int64_t bytes) noexcept {
    for (int64_t done = 0; done < bytes;) {
      const std::span<std::byte> run = take(bytes - done);
      std::memcpy(run.data(), static_cast<const std::byte*>(source) + done, run.size());
      done += std::ssize(run);
    }
  }

 private:
  const keel_span* span_ = nullptr;
  int64_t offset_ = 0;
  int64_t left_ = 0;
};

}  // namespace keel
