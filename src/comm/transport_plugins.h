// The transports that are plugins.
#pragma once

#include <keel/transport.h>

#include <string_view>

#include "base/facts.h"

namespace keel {

// The started transport that serves `scheme`. Fails with KEEL_NOT_FOUND or KEEL_UNAVAILABLE.
const keel_transport& find_transport_plugin(std::string_view scheme);

// What keel_transport_list() gives. It starts every plugin.
Ref<Facts> describe_transports();

void unload_transport_plugins() noexcept;

}  // namespace keel
