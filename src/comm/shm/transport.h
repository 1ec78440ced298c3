// The built-in transport of `shm:NAME`.
#pragma once

#include <keel/transport.h>

#include <string>
#include <string_view>

namespace keel::shm {

// The NAME of an address. Empty asks for a free one.
std::string name_in(std::string_view address);
std::string socket_name(std::string_view name);

const keel_transport& transport() noexcept;

}  // namespace keel::shm
