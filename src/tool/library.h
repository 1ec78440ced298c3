// Keel's C interface in C++ manners: failures throw, and handles release themselves.
#pragma once

#include <keel/keel.h>

#include <algorithm>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace keel::tool {

inline void check(keel_status status) {
  if (status != KEEL_OK) throw std::runtime_error(keel_last_error());
}

struct Release {
  void operator()(keel_device* device) const { keel_device_release(device); }
  void operator()(keel_facts* facts) const { keel_facts_release(facts); }
  void operator()(keel_graph* graph) const { keel_graph_release(graph); }
  void operator()(keel_trace* trace) const { keel_trace_release(trace); }
};

template <class Handle>
using Owned = std::unique_ptr<Handle, Release>;

// The handle that a call gives as its last argument.
template <class Handle, class Call, class... Arguments>
Owned<Handle> obtain(Call call, Arguments... arguments) {
  Handle* handle = nullptr;
  check(call(arguments..., &handle));
  return Owned<Handle>(handle);
}

inline Owned<keel_device> open_host() { return obtain<keel_device>(keel_device_open, "host", nullptr, 0); }

inline std::span<const keel_attr> entries(keel_facts* facts) {
  const keel_attr* first = nullptr;
  size_t count = 0;
  check(keel_facts_entries(facts, &first, &count));
  return {first, count};
}

// The items of a list that Keel gives as one text.
inline std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> items;
  while (!text.empty()) {
    const std::string_view item = text.substr(0, text.find(separator));
    if (!item.empty()) items.emplace_back(item);
    text.remove_prefix(std::min(item.size() + 1, text.size()));
  }
  return items;
}

}  // namespace keel::tool
