#include "base/shortage.h"

#include <cerrno>
#include <system_error>

namespace keel {

void fail_if_short(int code, std::string_view action) {
  if (code == EMFILE || code == ENFILE || code == ETOOMANYREFS) {
    fail(KEEL_LIMIT_EXCEEDED, "could not {}: {} (see `ulimit -n`)", action, std::generic_category().message(code));
  }
  if (code == ENOMEM || code == ENOBUFS) {
    fail(KEEL_OUT_OF_MEMORY, "could not {}: {}", action, std::generic_category().message(code));
  }
}

}  // namespace keel
