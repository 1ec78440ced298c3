// Settings from the environment. A privileged (setuid) process sees none.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace keel {

std::string_view trimmed(std::string_view text);

// Without the blanks around it; empty if unset.
std::string setting(const char* name);

// A setting that names one of several choices, in lower case.
std::string choice_setting(const char* name);

// The whole of `text` as a decimal number.
std::optional<int64_t> parse_integer(std::string_view text);

}  // namespace keel
