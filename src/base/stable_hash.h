// A hash that processes can compare. Two builds need not agree on std::hash.
#pragma once

#include <cstdint>
#include <string_view>

namespace keel {

constexpr uint64_t stable_hash(std::string_view text) noexcept {
  uint64_t hash = 0xCBF2'9CE4'8422'2325;  // FNV-1a
  for (const char letter : text) hash = (hash ^ static_cast<uint8_t>(letter)) * 0x100'0000'01B3;
  return hash;
}

}  // namespace keel
