// For a plugin: Keel's table of services, and failing through it.
#pragma once

#include <keel/driver_services.h>

#include "base/error.h"

namespace keel {

// Each plugin has its own, which its entry point sets.
inline const keel_services* services;

// For a slot of a table: gives Keel the status and message of what `body` throws.
template <class Body>
keel_status report(Body&& body) noexcept {
  const keel_status status = guard(std::forward<Body>(body));
  return status == KEEL_OK ? status : services->fail(status, last_error());
}

}  // namespace keel
