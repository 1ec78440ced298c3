#include "drivers/host/caches.h"

#include <unistd.h>

namespace keel::host {
namespace {

constexpr int64_t kNearBytesPerLane = 256 << 10;

// The size past which a result is better not cached.
int64_t most_worth_caching([[maybe_unused]] int32_t lanes) {
#if defined(__x86_64__) && defined(_SC_LEVEL3_CACHE_SIZE)
  static const int64_t own = sysconf(_SC_LEVEL2_CACHE_SIZE);
  static const int64_t shared = sysconf(_SC_LEVEL3_CACHE_SIZE);
  // A Xeon's shared cache is hardly quicker than memory, so the result's reader loses little. AMD's is far quicker.
  if (own > 0 && __builtin_cpu_is("intel") && __builtin_cpu_supports("avx512f")) return own * lanes * 3 / 2;
  if (shared > 0) return shared;
#endif
  return INT64_MAX;
}

}  // namespace

Reach reach_for(const Node& node, int64_t bytes) {
  if (bytes <= kNearBytesPerLane * node.lanes()) return Reach::near;
  return bytes > most_worth_caching(node.lanes()) ? Reach::streamed : Reach::far;
}

}  // namespace keel::host
