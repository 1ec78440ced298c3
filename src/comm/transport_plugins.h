// The transports that are plugins.
#pragma once

#include <keel/transport_ranks.h>

#include <string>
#include <string_view>

#include "base/facts.h"

namespace keel {

// The started transport that serves `scheme`. Fails with KEEL_NOT_FOUND or KEEL_UNAVAILABLE.
const keel_transport& find_transport_plugin(std::string_view scheme);

struct RanksTransport {
  std::string name;
  keel_transport_ranks table;
};

// The started transport for groups that fits this process best, and at least as `least_fit`; or KEEL_UNAVAILABLE.
RanksTransport find_ranks_transport(int32_t least_fit);

// What keel_transport_list() gives. It starts every plugin.
Ref<Facts> describe_transports();

void unload_transport_plugins() noexcept;

}  // namespace keel
