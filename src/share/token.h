// What a token says: where its exporter listens, and a secret that names one share there.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace keel::share {

std::string socket_name(uint64_t address);

struct Token {
  uint64_t address;  // Any process can list these.
  uint64_t secret;

  static Token parse(std::string_view text);
  [[nodiscard]] std::string text() const;
};

}  // namespace keel::share
