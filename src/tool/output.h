// Writing results and complaints.
#pragma once

#include <fmt/format.h>

#include <cerrno>
#include <cstdio>
#include <string>
#include <string_view>
#include <system_error>

namespace keel::tool {

inline void print(const std::string& text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write the output");
  }
}

// Text from a file or another process must not reach the terminal as commands.
inline std::string printable(std::string_view text) {
  std::string safe;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const auto starts_c1 = [&](size_t at) {
      return text[at] == '\xC2' && at + 1 < text.size() && (text[at + 1] & 0xE0) == 0x80;
    };
    if (byte < 0x20 || byte == 0x7F || starts_c1(i) || (i > 0 && starts_c1(i - 1))) {
      safe += fmt::format("\\x{:02x}", byte);
    } else {
      safe += text[i];
    }
  }
  return safe;
}

inline void complain(std::string_view message) { std::fprintf(stderr, "keel: %s\n", printable(message).c_str()); }

}  // namespace keel::tool
