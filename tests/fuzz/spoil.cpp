#include "spoil.h"

#include <algorithm>
#include <cstring>

#include "base/text.h"

namespace keel::fuzz {
namespace {

uint64_t random_state = 0;
bool struck = false;

// SplitMix64, whose sequences from neighbouring seeds are unrelated.
uint64_t random_word() {
  uint64_t word = random_state += 0x9E37'79B9'7F4A'7C15;
  word = (word ^ word >> 30) * 0xBF58'476D'1CE4'E5B9;
  word = (word ^ word >> 27) * 0x94D0'49BB'1331'11EB;
  return word ^ word >> 31;
}

}  // namespace

void begin_round(int64_t number) {
  random_state = number;
  struck = false;
}

std::string pick_text(std::string_view choices) {
  const std::vector<std::string_view> parts = split(choices, "|");
  return std::string(parts[below(parts.size())]);
}

int64_t awkward_number() {
  if (one_in(3)) return static_cast<int64_t>(below(10)) - 2;
  if (one_in(8)) return static_cast<int64_t>(random_word());
  const uint64_t power = uint64_t{1} << (one_in(3) ? pick({31, 32, 48, 62, 63, 63}) : below(22));
  return static_cast<int64_t>((one_in(4) ? -power : power) + below(3) - 1);
}

bool strikes(uint64_t one_time_in) {
  const bool now = one_in(one_time_in);
  struck = struck || now;
  return now;
}

bool has_struck() { return struck; }

std::string spoil_text(std::string text, std::string_view words) {
  for (uint64_t changes = below(4); changes > 0; --changes) {
    const size_t at = one_in(3) ? pick<size_t>({0, text.size()}) : below(text.size() + 1);
    const size_t removed = one_in(8) ? below(text.size() + 1) : below(2);
    std::string added;
    switch (below(8)) {
      case 0:
        break;
      case 1:
        added = static_cast<char>(1 + below(255));
        break;
      case 2:
        added = std::to_string(awkward_number());
        break;
      case 3:
        added = pick_text(" |\t|\r\n|\v|+|-|.|,|:|/|%|{}|%n|\"|\\|0|é|\xC2\xA0|\xEF\xBB\xBF");
        break;
      case 4:
        added.assign(one_in(8) ? below(3000) : below(90), at < text.size() ? text[at] : '9');
        break;
      default:
        added = pick_text(words);
    }
    text.replace(at, removed, added);
  }
  return text;
}

void spoil_bytes(std::span<std::byte> bytes) {
  for (uint64_t changes = 1 + below(2); changes > 0; --changes) {
    const size_t width = std::min(pick<size_t>({1, 2, 4, 4, 8, 8, 8}), bytes.size());
    std::byte *field = nullptr;
    uint64_t value = 0;
    for (uint64_t tries = one_in(3) ? 1 : 100; value == 0 && tries > 0; --tries) {
      field = &bytes[below(bytes.size() / width) * width];
      std::memcpy(&value, field, width);
    }
    value = one_in(2) ? awkward_number() : one_in(2) ? value + pick({-8, -1, 1, 8}) : value ^ 1ULL << below(8 * width);
    std::memcpy(field, &value, width);
  }
}

}  // namespace keel::fuzz

uint64_t below(uint64_t limit) { return keel::fuzz::random_word() % limit; }
