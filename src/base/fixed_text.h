// Text in a fixed number of bytes. Bindings decode it, so it is never cut in the middle of a UTF-8 character.
#pragma once

#include <array>
#include <cstring>
#include <string_view>

namespace keel {

// The start of `text`, with at most `most` bytes.
constexpr std::string_view shortened(std::string_view text, size_t most) noexcept {
  if (text.size() <= most) return text;
  constexpr size_t kLongestCharacter = 4;
  size_t length = most;
  while (length > 0 && most - length + 1 < kLongestCharacter && (text[length] & 0xC0) == 0x80) --length;
  return text.substr(0, length);
}

// For memory or a packet that another process reads. One that a peer wrote need not end with a NUL.
template <size_t kBytes>
struct FixedText {
  FixedText() = default;
  explicit FixedText(std::string_view text) noexcept { shortened(text, kBytes - 1).copy(bytes.data(), kBytes); }

  [[nodiscard]] std::string_view view() const noexcept { return {bytes.data(), strnlen(bytes.data(), kBytes)}; }

  std::array<char, kBytes> bytes{};
};

}  // namespace keel
