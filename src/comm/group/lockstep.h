// A rank that fails part-way through what all do together has to fail the group, or the others would wait for it.
#pragma once

#include <array>
#include <cstdio>
#include <new>

#include "comm/group/group.h"

namespace keel::comm {

// It takes no memory, since the error may be that there is none.
inline void abort_for(Group& group, const Error& error) noexcept {
  std::array<char, 1024> text{};
  (void)std::snprintf(text.data(), text.size(), "failed: %s", error.what());
  group.abort(text.data());
}

// For a call of several exchanges, between which one rank alone can run out of memory.
template <class Steps>
auto in_lockstep(Group& group, Steps&& steps) {
  try {
    return std::forward<Steps>(steps)();
  } catch (const std::bad_alloc&) {
    abort_for(group, current_error());
    throw;
  }
}

}  // namespace keel::comm
