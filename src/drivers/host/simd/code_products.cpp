#include "drivers/host/simd/code_products.h"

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

#include "drivers/host/simd/dots.inc"

#include "drivers/host/simd/code_inputs.inc"

#include "drivers/host/simd/code_product.inc"

#include "drivers/host/simd/code_expansion.inc"

constexpr CodeProducts kCodeProducts{.make_blocks = make_blocks,
                                     .multiply_blocks = multiply_blocks,
                                     .make_exact = make_exact,
                                     .multiply_exact = multiply_exact,
                                     .expand = expand};

}  // namespace
}  // namespace keel::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::host {

const CodeProducts& code_products_of(const Simd& simd) { return KEEL_TABLE_FOR(simd, kCodeProducts); }

}  // namespace keel::host
#endif
