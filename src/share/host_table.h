// How the host shares memory. Its blocks are the core's own segments, which a driver does not see.
#pragma once

#include <keel/driver_sharing.h>

namespace keel::share {

const keel_driver_sharing& host_table() noexcept;

}  // namespace keel::share
