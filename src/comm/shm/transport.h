// The built-in transport of `shm:NAME`.
#pragma once

#include <keel/transport.h>

namespace keel::shm {

const keel_transport& transport() noexcept;

}  // namespace keel::shm
