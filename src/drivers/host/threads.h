// How many threads suit this process.
#pragma once

#include <cstdint>

namespace keel::host {

inline constexpr int32_t kMostThreads = 1024;

// The processors that this process may keep busy, by its affinity and its cgroup's quota.
int32_t usable_cpus();
// KEEL_THREADS, or else this process's share of them, within OMP_NUM_THREADS.
int32_t default_threads();

}  // namespace keel::host
