#include "comm/route.h"

#include "base/callback.h"
#include "base/parsing.h"
#include "comm/shm/transport.h"
#include "comm/transport_plugins.h"

namespace keel::comm {
namespace {

constexpr size_t kLongestAddress = 1024;
constexpr keel_attr_spec kWindow =
    spec::integer("window_bytes", 4 << 20, {Route::kLeastWindow, Route::kMostWindow}, "");

std::string scheme_of(std::string_view address) {
  const size_t colon = address.find(':');
  std::string scheme = lower_case(address.substr(0, colon));
  // "localhost:80" is a host and a port, not a scheme and a name.
  const bool bare_port =
      colon + 1 < address.size() && address.find_first_not_of("0123456789", colon + 1) == std::string::npos;
  if (colon == std::string_view::npos || !is_identifier(scheme) || (bare_port && scheme != "shm")) {
    refuse("address: expected shm:NAME or tcp://HOST:PORT, got '{}'", address);
  }
  return scheme;
}

}  // namespace

void throw_transport_failure(keel_status status) {
  const std::string message = take_explained() ? last_error() : "the transport failed, and gave no message";
  call_back([&] { return fail_callback(status, message.c_str()); });
  __builtin_unreachable();
}

Route Route::find(std::string_view address, std::span<const keel_attr> options) {
  address = trimmed(address);
  if (address.size() > kLongestAddress) {
    fail(KEEL_LIMIT_EXCEEDED, "address: expected at most {} bytes, got {}", kLongestAddress, address.size());
  }
  const std::string scheme = scheme_of(address);
  Route route{.address = scheme + std::string(address.substr(scheme.size()))};
  Attrs own;
  for (const keel_attr& option : options) {
    (std::string_view(option.name) == kWindow.value.name ? own : route.options).add(option);
  }
  route.window_bytes = bind_attrs({&kWindow, 1}, own.items(), "options", "a link").view().integer("window_bytes");
  route.transport = scheme == "shm" ? &shm::transport() : &find_transport_plugin(scheme);
  if (route.transport->eager_bytes < 0 || route.transport->eager_bytes > kMostEagerBytes) {
    fail(KEEL_UNAVAILABLE, "the transport of '{}': expected its eager_bytes to be 0 to {}, got {}", scheme,
         kMostEagerBytes, route.transport->eager_bytes);
  }
  return route;
}

}  // namespace keel::comm
