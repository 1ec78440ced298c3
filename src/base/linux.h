// What Keel asks of Linux that glibc 2.17 and its headers do not know. The numbers are fixed by the kernel's ABI.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <ctime>

namespace keel::sys {

constexpr int kGetFileLock = 36;  // F_OFD_GETLK
constexpr int kSetFileLock = 37;  // F_OFD_SETLK
constexpr int kAddSeals = 1033;   // F_ADD_SEALS, and so on
constexpr int kGetSeals = 1034;
constexpr int kSealSeal = 0x1;
constexpr int kSealShrink = 0x2;
constexpr int kSealGrow = 0x4;
constexpr int kSealWrite = 0x8;
constexpr int kSealFutureWrite = 0x10;
constexpr int kPopulateWrite = 23;  // MADV_POPULATE_WRITE

inline pid_t thread_id() noexcept { return static_cast<pid_t>(syscall(SYS_gettid)); }

inline ssize_t get_random(void* bytes, size_t count) noexcept { return syscall(__NR_getrandom, bytes, count, 0); }

inline int create_sealable_memory(const char* label) noexcept {
  constexpr unsigned kCloseOnExec = 0x1;
  constexpr unsigned kAllowSealing = 0x2;
  return static_cast<int>(syscall(__NR_memfd_create, label, kCloseOnExec | kAllowSealing));
}

// struct futex_waitv
struct AwaitedWord {
  uint64_t value = 0;
  uint64_t address = 0;
  uint32_t flags = 2;  // FUTEX_32
  uint32_t reserved = 0;
};
constexpr size_t kMostAwaitedWords = 128;

// `until` is by CLOCK_MONOTONIC. The call came with Linux 5.16.
inline long await_any_word(const AwaitedWord* words, size_t count, const timespec* until) noexcept {
  constexpr long kFutexWaitv = 449;  // On x86-64 and Arm alike.
  return syscall(kFutexWaitv, words, count, 0, until, CLOCK_MONOTONIC);
}

}  // namespace keel::sys
