// Sleeping on a word, which may be in memory that other processes share.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <climits>

#include "base/time.h"

namespace keel {

enum class Sharing : uint8_t { processes = 0, threads = FUTEX_PRIVATE_FLAG };

inline timespec timespec_of(int64_t ns) noexcept { return {ns / 1'000'000'000, ns % 1'000'000'000}; }

// Unless the word has another value. It may also end for no reason.
inline void futex_wait(const std::atomic<uint32_t>& word, uint32_t value, Deadline deadline,
                       Sharing sharing = Sharing::processes) noexcept {
  const timespec until = timespec_of(deadline.ns());
  syscall(SYS_futex, &word, FUTEX_WAIT_BITSET | static_cast<int>(sharing), value, deadline.finite() ? &until : nullptr,
          nullptr, FUTEX_BITSET_MATCH_ANY);
}

inline void futex_wake(const std::atomic<uint32_t>& word, Sharing sharing = Sharing::processes) noexcept {
  syscall(SYS_futex, &word, FUTEX_WAKE | static_cast<int>(sharing), INT_MAX);
}

}  // namespace keel
