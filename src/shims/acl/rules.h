// Which of CANN's calls the shim stands in for, and how.
#pragma once

#include <string_view>

#include "shims/acl/call.h"

namespace keel::shim::acl {

using Handler = Word (*)(const Call&);

// Null for a call that is left alone. `for_keel` is for the calls of Keel's own driver.
Handler handler_for(std::string_view name, bool for_keel);

}  // namespace keel::shim::acl
