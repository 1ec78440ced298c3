// An address and its options, checked, with the transport that serves it.
#pragma once

#include <keel/transport.h>

#include <string>

#include "base/attrs.h"

namespace keel::comm {

struct Route {
  static constexpr int64_t kLeastWindow = 1 << 20;
  static constexpr int64_t kMostWindow = 1 << 30;
  static constexpr int64_t kMostEagerBytes = kLeastWindow / 4;

  static Route find(std::string_view address, std::span<const keel_attr> options);

  const keel_transport* transport = nullptr;
  std::string address;
  int64_t window_bytes = 0;
  Attrs options;  // The transport's.
};

[[noreturn]] void throw_transport_failure(keel_status status);

// Throws what a table call reported.
inline void check_transport(keel_status status) {
  if (status != KEEL_OK) throw_transport_failure(status);
}

}  // namespace keel::comm
