// A lack of memory or descriptors passes. So it is reported, and never remembered or taken for something's absence.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace keel {

inline bool is_shortage(const Error& error) noexcept {
  return error.status() == KEEL_OUT_OF_MEMORY || error.status() == KEEL_LIMIT_EXCEEDED;
}

// Throws if the `errno` value is one, in a message that starts "could not `action`".
void fail_if_short(int code, std::string_view action);

// These throw a shortage, which a file stream would hide, and which ends the process in a directory_iterator.

// Empty if it cannot be read.
std::string read_text(const std::filesystem::path& file);
// The paths in it, in order. If it cannot be read, gives nothing and sets `errno`.
std::optional<std::vector<std::filesystem::path>> list_folder(const std::filesystem::path& folder);

}  // namespace keel
