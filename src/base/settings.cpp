#include "base/settings.h"

#include <charconv>
#include <cstdlib>
#include <memory>

namespace keel {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::string setting(const char* name) {
  const char* value = secure_getenv(name);
  return std::string(trimmed(value ? value : ""));
}

std::string choice_setting(const char* name) {
  std::string value = setting(name);
  for (char& letter : value) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';  // Not tolower(), which obeys the host's locale.
  }
  return value;
}

std::optional<int64_t> parse_integer(std::string_view text) {
  int64_t value = 0;
  const char* end = std::to_address(text.end());
  const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, value);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

}  // namespace keel
