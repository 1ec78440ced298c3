// How many threads suit this process, and how they share its cores.
#pragma once

#include <cstdint>

namespace keel::host {

inline constexpr int32_t kMostThreads = 1024;

// The processors that this process may keep busy, by its affinity and its cgroup's quota.
int32_t usable_cpus();
// KEEL_THREADS, or else this process's share of them, within OMP_NUM_THREADS.
int32_t default_threads();

// From KEEL_MOVE_THREADS. A filter of system calls may kill a process that sets an affinity.
bool may_move_threads();

// Lets a thread that has just woken have this core. Left to itself, the kernel would keep it waiting for milliseconds.
void offer_core() noexcept;

}  // namespace keel::host
