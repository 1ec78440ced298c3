#include "base/callback.h"

namespace keel {
namespace {

thread_local bool failure_explained = false;

}  // namespace

keel_status fail_callback(keel_status status, const char* message) noexcept {
  failure_explained = true;
  return set_last_error(status, message);
}

bool take_explained() noexcept { return std::exchange(failure_explained, false); }

}  // namespace keel
