// Shares one block of memory among values by their lifetimes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace keel {

inline constexpr int64_t kAlignment = 64;

struct Lifetime {
  size_t first_step = 0;
  size_t last_step = 0;
  int64_t bytes = 0;
  int64_t offset = 0;  // The result.
};

// `lifetimes` is in order of `first_step`. Gives the size of the block.
int64_t plan_memory(std::span<Lifetime> lifetimes);

}  // namespace keel
