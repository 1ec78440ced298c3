// Structs that start with their size, which a caller may have built against older or newer headers.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "base/error.h"

// The size of a struct's first version, which ended with `field`.
#define KEEL_SIZE_THROUGH(type, field) (offsetof(type, field) + sizeof(type::field))

namespace keel {

inline void check_descriptor_size(size_t size, size_t first_size, const char* type_name) {
  constexpr size_t kLargest = 4096;
  if (size < first_size || size > kLargest) refuse("expected its size to be sizeof({}), got {}", type_name, size);
}

// Fields that the caller's version lacks are zero. Those that this version lacks must be.
template <class T>
T read_descriptor(const T& given, size_t first_size, const char* type_name) {
  check_descriptor_size(given.size, first_size, type_name);
  T descriptor{};
  const size_t known = std::min(given.size, sizeof descriptor);
  std::memcpy(&descriptor, &given, known);
  const auto* bytes = reinterpret_cast<const char*>(&given);
  if (std::any_of(bytes + known, bytes + given.size, [](char byte) { return byte != 0; })) {
    fail(KEEL_UNSUPPORTED, "it sets a field that this version of Keel does not have");
  }
  return descriptor;
}

}  // namespace keel
