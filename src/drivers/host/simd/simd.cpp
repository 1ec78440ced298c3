// Compiles the vector code once for each instruction set, and says which of them this machine can run.
#include "drivers/host/simd/simd.h"

#include <sys/auxv.h>

#include <numbers>
#include <vector>

#include "base/dtype.h"
#include "drivers/host/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "drivers/host/simd/simd.cpp"
#include <hwy/foreach_target.h>  // Includes this file again for each target.

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace keel::host::HWY_NAMESPACE {
namespace {

// Each builds on those before it.
#include "drivers/host/simd/vectors.inc"

#include "drivers/host/simd/convert.inc"
#include "drivers/host/simd/doubles.inc"
#include "drivers/host/simd/functions.inc"

#include "drivers/host/simd/circular.inc"

#include "drivers/host/simd/maps.inc"
#include "drivers/host/simd/reductions.inc"

constexpr const char* kName = HWY_TARGET == HWY_AVX3   ? "avx512"
                              : HWY_TARGET == HWY_AVX2 ? "avx2"
                              : HWY_TARGET == HWY_SSE4 ? "sse4"
                              : HWY_ARCH_ARM_A64       ? "neon"
                                                       : "portable";

constexpr Simd kSimd{.name = kName,
                     .target = HWY_TARGET,
                     .panel = kPanel,
                     .widen = widen,
                     .narrow = narrow,
                     .gated = gated,
                     .binary = binary,
                     .binary_16 = binary_16,
                     .power = power,
                     .sin_cos = sin_cos,
                     .affine = affine,
                     .affine_to_16 = affine_to_16,
                     .blend = blend,
                     .rotate = rotate,
                     .maximum = maximum,
                     .find = find,
                     .has_nan = has_nan,
                     .moments = moments,
                     .exp_sum = exp_sum,
                     .softmax = softmax};

}  // namespace
}  // namespace keel::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::host {
namespace {

[[maybe_unused]] constexpr Simd variant_of(Simd base, const char* name, uint32_t extensions) {
  base.name = name;
  base.extensions = extensions;
  return base;
}

// Highway's own detection lives in libhwy.so, which libkeel does not link.
std::vector<const Simd*> usable_tables() {
  std::vector<const Simd*> tables;
#if HWY_ARCH_X86
  __builtin_cpu_init();
  [[maybe_unused]] const bool sse4 =
      __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("pclmul") && __builtin_cpu_supports("aes");
  // Whatever has these has F16C too, which Clang before 19 cannot ask about.
  [[maybe_unused]] const bool avx2 =
      sse4 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
#endif
#if HWY_TARGETS & HWY_AVX3
  if (avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw")) {
    static constexpr Simd kVnni = variant_of(N_AVX3::kSimd, "avx512-vnni", kByteDots);
    static constexpr Simd kBf16 = variant_of(N_AVX3::kSimd, "avx512-bf16", kByteDots | kBf16Dots);
    const bool vnni = __builtin_cpu_supports("avx512vnni");
    if (vnni) tables.push_back(&kVnni);
    // Never the default: it has not been timed, and on some cores the instruction is no faster than two FMAs.
    if (vnni && __builtin_cpu_supports("avx512bf16")) tables.push_back(&kBf16);
    tables.push_back(&N_AVX3::kSimd);
  }
#endif
#if HWY_TARGETS & HWY_AVX2
  if (avx2) tables.push_back(&N_AVX2::kSimd);
#endif
#if HWY_TARGETS & HWY_SSE4
  if (sse4) tables.push_back(&N_SSE4::kSimd);
#endif
#if HWY_ARCH_ARM_A64
  constexpr unsigned long kHasDots = 1UL << 20;  // HWCAP_ASIMDDP, which glibc 2.17 does not know.
  static constexpr Simd kDot = variant_of(HWY_NAMESPACE::kSimd, "neon-dot", kByteDots);
  if ((getauxval(AT_HWCAP) & kHasDots) != 0) tables.push_back(&kDot);
#endif
  if (const Simd* baseline = &HWY_NAMESPACE::kSimd; tables.empty() || tables.back() != baseline) {
    tables.push_back(baseline);
  }
  return tables;
}

}  // namespace

std::string usable_isas() {
  std::string names;
  for (const Simd* table : usable_tables()) append_item(names, table->name, " ");
  return names;
}

const Simd* find_simd(std::string_view name) {
#if HWY_TARGETS & HWY_AVX3
  // The tests see by it what a machine with those instructions would give. No list or page names it, so it may change.
  static constexpr Simd kModel = variant_of(N_AVX3::kSimd, "avx512-bf16-model", kBf16Dots);
  if (name == kModel.name) return find_simd(N_AVX3::kSimd.name) ? &kModel : nullptr;
#endif
  const std::vector<const Simd*> tables = usable_tables();
  const auto found = std::ranges::find(tables, name, &Simd::name);
  return found == tables.end() ? nullptr : *found;
}

}  // namespace keel::host
#endif
