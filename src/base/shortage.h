// A lack of memory or descriptors passes. So it is reported, and never remembered or taken for something's absence.
#pragma once

#include <string_view>

#include "base/error.h"

namespace keel {

inline bool is_shortage(const Error& error) noexcept {
  return error.status() == KEEL_OUT_OF_MEMORY || error.status() == KEEL_LIMIT_EXCEEDED;
}

// Throws if the `errno` value is one, in a message that starts "could not `action`".
void fail_if_short(int code, std::string_view action);

}  // namespace keel
