// What a source file includes before Highway, to be compiled once for each instruction set.
#pragma once

#include <hwy/detect_compiler_arch.h>

// Panels need a vector length that is known when compiling. SSSE3 alone is too rare to be worth its code.
#define KEEL_UNUSED_TARGETS (HWY_SSSE3 | HWY_AVX3_DL | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#ifdef KEEL_FEWER_TARGETS  // Under a sanitizer, each takes minutes to compile.
#define HWY_DISABLED_TARGETS (KEEL_UNUSED_TARGETS | HWY_AVX3 | HWY_SSE4)
#else
#define HWY_DISABLED_TARGETS KEEL_UNUSED_TARGETS
#endif

// Arm has one target, NEON, which every core can run. The second setting keeps Highway 1.0 from compiling it for the
// crypto extension, which a Raspberry Pi 4 lacks.
#if HWY_ARCH_ARM_A64
#define HWY_COMPILE_ONLY_STATIC
#define TOOLCHAIN_MISS_SYS_AUXV_H
#endif

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "drivers/host/simd/simd.h"

namespace keel::host {

// `tables` has a null for each instruction set that is not compiled, and the last is for any other.
template <class Table>
const Table& table_for(int64_t target, const std::array<int64_t, 3>& targets,
                       const std::array<const Table*, 4>& tables) {
  return *tables[std::ranges::find(targets, target) - targets.begin()];
}

}  // namespace keel::host

// The copy of a per-target constant that goes with a Simd. It is for use under HWY_ONCE.
//
// A family that has use for an Extension includes its kernels once more, in a namespace inside the target's, and picks
// that table if Simd::has() it. The extra instructions are inline assembly, so the compiler never emits them elsewhere.
#define KEEL_TABLE_FOR(simd, table)                                             \
  ::keel::host::table_for<std::remove_const_t<decltype(HWY_NAMESPACE::table)>>( \
      (simd).target, {HWY_AVX3, HWY_AVX2, HWY_SSE4},                            \
      {HWY_CHOOSE_AVX3(table), HWY_CHOOSE_AVX2(table), HWY_CHOOSE_SSE4(table), &HWY_NAMESPACE::table})
