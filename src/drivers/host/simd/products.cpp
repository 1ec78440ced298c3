#include "drivers/host/simd/products.h"

#include <span>

#include "base/layout.h"
#include "drivers/host/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "drivers/host/simd/products.cpp"
#include <hwy/foreach_target.h>  // Includes this file again for each target.

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace keel::host::HWY_NAMESPACE {
namespace {

// Each builds on those before it.
#include "drivers/host/simd/vectors.inc"

#include "drivers/host/simd/convert.inc"
#include "drivers/host/simd/factors.inc"

#include "drivers/host/simd/panel_rows.inc"

#include "drivers/host/simd/product_copies.inc"

#include "drivers/host/simd/product_terms.inc"

#include "drivers/host/simd/product_streams.inc"

#include "drivers/host/simd/product.inc"

#include "drivers/host/simd/sparse_product.inc"

constexpr Products kProducts{.shape = kShape,
                             .transpose = transpose,
                             .narrow_panel = narrow_panel,
                             .multiply = multiply,
                             .multiply_sparse = multiply_sparse,
                             .add_rows = add_rows,
                             .copy_rows = copy_rows};

}  // namespace
}  // namespace keel::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::host {

const Products& products_of(const Simd& simd) { return KEEL_TABLE_FOR(simd, kProducts); }

}  // namespace keel::host
#endif
