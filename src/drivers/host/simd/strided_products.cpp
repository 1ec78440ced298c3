#include "drivers/host/simd/strided_products.h"

#include "drivers/host/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "drivers/host/simd/strided_products.cpp"
#include <hwy/foreach_target.h>  // Includes this file again for each target.

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace keel::host::HWY_NAMESPACE {
namespace {

// Each builds on those before it.
#include "drivers/host/simd/vectors.inc"

#include "drivers/host/simd/convert.inc"

#include "drivers/host/simd/panel_rows.inc"

#include "drivers/host/simd/strided_product.inc"

constexpr StridedProducts kStridedProducts{AnyType<ByOutput>::kFunctions, AnyType<ByInput>::kFunctions};

}  // namespace
}  // namespace keel::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::host {

const StridedProducts& strided_products_of(const Simd& simd) { return KEEL_TABLE_FOR(simd, kStridedProducts); }

}  // namespace keel::host
#endif
