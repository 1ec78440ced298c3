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

// `given` as this version knows it. Fields that its maker's version lacks are zero, as all are if it is null.
template <class T>
T known_part(const T* given) noexcept {
  T known{};
  if (given) std::memcpy(&known, given, std::min(given->size, sizeof known));
  return known;
}

// The same for a request, in which the fields that this version lacks must be zero too.
template <class T>
T read_descriptor(const T& given, size_t first_size, const char* type_name) {
  check_descriptor_size(given.size, first_size, type_name);
  const size_t known = std::min(given.size, sizeof(T));
  const auto* bytes = reinterpret_cast<const char*>(&given);
  if (std::any_of(bytes + known, bytes + given.size, [](char byte) { return byte != 0; })) {
    fail(KEEL_UNSUPPORTED, "it sets a field that this version of Keel does not have");
  }
  return known_part(&given);
}

}  // namespace keel
