// Calling foreign code that reports a failure by returning the result of a keel_report_fn.
#pragma once

#include "base/error.h"

namespace keel {

keel_status fail_callback(keel_status status, const char* message) noexcept;

// For a slot of one of Keel's own tables: fails as foreign code would, with what `body` throws.
template <class Body>
keel_status serve(Body&& body) noexcept {
  const keel_status status = guard(std::forward<Body>(body));
  return status == KEEL_OK ? status : fail_callback(status, last_error());
}

// Whether this thread has called `fail_callback` since it last asked. Otherwise its message is an older one.
bool take_explained() noexcept;

// Throws the failure that `body` returns.
template <class Body>
void call_back(Body&& body) {
  take_explained();
  const keel_status status = std::forward<Body>(body)();
  if (status == KEEL_OK) return;
  // These tell a caller of the state of a wait, queue or device, so nothing else may fail with them.
  const bool reserved =
      status == KEEL_TIMEOUT || status == KEEL_WOULD_BLOCK || status == KEEL_CANCELLED || status == KEEL_CLOSED;
  const keel_status reported = reserved || status < 0 || status > KEEL_TOO_SMALL ? KEEL_INTERNAL : status;
  if (take_explained()) throw Error(reported, last_error());
  fail(reported, "it failed with {}, and gave no message", status_name(status));
}

}  // namespace keel
