// Formatting and splitting text.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <vector>

namespace keel {

// Only text.cpp compiles {fmt}'s implementation, which keeps every other file quick to build.
std::string format_packed(fmt::string_view pattern, fmt::format_args args);

template <class... Args>
std::string format(fmt::format_string<Args...> pattern, Args&&... args) {
  return format_packed(pattern, fmt::make_format_args(args...));
}

// The non-empty runs between any of `separators`.
std::vector<std::string_view> split(std::string_view text, std::string_view separators = " ");

bool has_word(std::string_view words, std::string_view word);

// ASCII letters, digits and underscores, and no digit first.
bool is_identifier(std::string_view word);

// Adds `item` to a list that is being built up in `list`.
void append_item(std::string& list, std::string_view item, std::string_view separator = ", ");

}  // namespace keel
