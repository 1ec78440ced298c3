// Keeps the caller's floating-point mode away from Keel's arithmetic, and Keel's flags away from the caller.
#pragma once

#if defined(__x86_64__)
#include <xmmintrin.h>
#elif defined(__aarch64__)
#include <cstdint>
#else
#include <cfenv>
#endif

namespace keel {

// While it lives: round to nearest, subnormals kept, no traps.
class DefaultFloatMode {
 public:
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

#if defined(__x86_64__)
  // fesetenv() also reloads the x87 unit, which Keel does not use, and takes as long as a whole submission.
  DefaultFloatMode() noexcept : saved_(_mm_getcsr()) {
    if ((saved_ & ~kStickyFlags) != kDefault) _mm_setcsr(kDefault);
  }
  ~DefaultFloatMode() {
    if (_mm_getcsr() != saved_) _mm_setcsr(saved_);
  }

 private:
  static constexpr unsigned kDefault = 0x1F80;
  static constexpr unsigned kStickyFlags = 0x3F;
  unsigned saved_;
#elif defined(__aarch64__)
  // fesetenv() would keep the modes that C does not know, such as f16 with no infinity. A write stalls the core.
  DefaultFloatMode() noexcept : mode_(mode()), flags_(flags()) {
    if (mode_ != 0) set_mode(0);
  }
  ~DefaultFloatMode() {
    if (mode() != mode_) set_mode(mode_);
    if (flags() != flags_) asm volatile("msr fpsr, %0" : : "r"(flags_) : "memory");
  }

 private:
  static uint64_t mode() noexcept {
    uint64_t word = 0;
    asm volatile("mrs %0, fpcr" : "=r"(word) : : "memory");
    return word;
  }
  static uint64_t flags() noexcept {
    uint64_t word = 0;
    asm volatile("mrs %0, fpsr" : "=r"(word) : : "memory");
    return word;
  }
  static void set_mode(uint64_t word) noexcept { asm volatile("msr fpcr, %0" : : "r"(word) : "memory"); }

  uint64_t mode_;
  uint64_t flags_;
#else
  DefaultFloatMode() noexcept {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatMode() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
#endif
};

}  // namespace keel
