// An array that has at most one entry for each port, or several for a variadic one.
#pragma once

#include "api/facade.h"
#include "ops/variadic.h"

namespace keel {

template <class T>
std::span<T> port_array(T* first, size_t count, const char* argument, const char* count_argument,
                        std::span<const keel_port> ports) {
  const size_t most = count <= ports.size() ? ports.size() : most_entries(ports);
  return items(first, count, argument, count_argument, most,
               most > ports.size() ? KEEL_LIMIT_EXCEEDED : KEEL_INVALID_ARGUMENT);
}

}  // namespace keel
