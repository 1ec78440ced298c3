#include "drivers/host/simd/code_products.h"

#include <utility>

#include "drivers/host/simd/streams.h"
#include "drivers/host/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "drivers/host/simd/code_products.cpp"
#include <hwy/foreach_target.h>  // Includes this file again for each target.

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace keel::host::HWY_NAMESPACE {
namespace {

// Each builds on those before it.
#include "drivers/host/simd/vectors.inc"

#include "drivers/host/simd/convert.inc"

#include "drivers/host/simd/rounding.inc"

#include "drivers/host/simd/panel_rows.inc"
#include "drivers/host/simd/touched.inc"

namespace plain {
#include "drivers/host/simd/code_family.inc"
}  // namespace plain
using plain::kCodeProducts;

#if HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64
namespace byte_dots {
#define KEEL_BYTE_DOTS
#include "drivers/host/simd/code_family.inc"  // NOLINT(readability-duplicate-include)
#undef KEEL_BYTE_DOTS
}  // namespace byte_dots
#endif

}  // namespace
}  // namespace keel::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::host {

const CodeProducts& code_products_of(const Simd& simd) {
#if HWY_TARGETS & HWY_AVX3
  if (simd.has(kByteDots)) return N_AVX3::byte_dots::kCodeProducts;
#elif HWY_ARCH_ARM_A64
  if (simd.has(kByteDots)) return HWY_NAMESPACE::byte_dots::kCodeProducts;
#endif
  return KEEL_TABLE_FOR(simd, kCodeProducts);
}

}  // namespace keel::host
#endif
