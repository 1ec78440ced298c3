// The status that goes with this thread's last error, which shows whether that explains what a callback returned.
#pragma once

#include <keel/base.h>

namespace keel {

// KEEL_OK if nothing has failed since it was forgotten.
keel_status last_status() noexcept;
void forget_last_status() noexcept;

}  // namespace keel
