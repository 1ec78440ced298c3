#include "share/token.h"

#include <charconv>

#include "base/error.h"
#include "base/parsing.h"

namespace keel::share {
namespace {

constexpr std::string_view kPrefix = "keel1-";
constexpr size_t kDigits = 16;

bool read_hex(std::string_view digits, uint64_t& number) {
  const char* end = std::to_address(digits.end());
  return std::from_chars(std::to_address(digits.begin()), end, number, 16).ptr == end;
}

}  // namespace

std::string socket_name(uint64_t address) { return format("keel/share/{:016x}", address); }

// The messages do not repeat the text, which may be most of a secret.
Token Token::parse(std::string_view text) {
  const auto words = split(text, " \t\r\n");
  if (words.size() != 1) refuse("expected one word, got {}", words.size());
  const std::string word = lower_case(words[0]);
  if (!word.starts_with(kPrefix)) refuse("expected it to start with '{}', got '{:.6}'", kPrefix, words[0]);
  const std::string_view digits = std::string_view(word).substr(kPrefix.size());
  if (digits.size() != 2 * kDigits) {
    refuse("expected {} characters, got {}", kPrefix.size() + (2 * kDigits), word.size());
  }
  Token token{};
  if (!read_hex(digits.substr(0, kDigits), token.address) || !read_hex(digits.substr(kDigits), token.secret)) {
    refuse("expected only hexadecimal digits after '{}'", kPrefix);
  }
  return token;
}

std::string Token::text() const { return format("{}{:016x}{:016x}", kPrefix, address, secret); }

}  // namespace keel::share
