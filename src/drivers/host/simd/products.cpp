#include "drivers/host/simd/products.h"

#include <span>

#include "base/layout.h"
#include "drivers/host/simd/streams.h"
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
#include "drivers/host/simd/touched.inc"

#include "drivers/host/simd/product_copies.inc"

namespace floats {
#include "drivers/host/simd/product_floats.inc"

#include "drivers/host/simd/product_family.inc"
}  // namespace floats

#if HWY_TARGET == HWY_AVX3
#define KEEL_PAIRS
namespace pairs {
constexpr bool kModelsPairs = false;
#include "drivers/host/simd/product_pairs.inc"

#include "drivers/host/simd/product_family.inc"  // NOLINT(readability-duplicate-include)
}  // namespace pairs

namespace modelled_pairs {
constexpr bool kModelsPairs = true;
#include "drivers/host/simd/product_pairs.inc"  // NOLINT(readability-duplicate-include)

#include "drivers/host/simd/product_family.inc"  // NOLINT(readability-duplicate-include)
}  // namespace modelled_pairs
#undef KEEL_PAIRS
#endif

#include "drivers/host/simd/sparse_product.inc"

constexpr Products kProducts{.shape = floats::kShape,
                             .transpose = transpose,
                             .narrow_panel = narrow_panel,
                             .multiply = floats::multiply,
                             .multiply_sparse = multiply_sparse,
                             .add_rows = add_rows,
                             .copy_rows = copy_rows};

}  // namespace
}  // namespace keel::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::host {

const Products& products_of(const Simd& simd) {
#if HWY_TARGETS & HWY_AVX3
  constexpr auto with_pairs = [](auto multiply) {
    Products products = N_AVX3::kProducts;
    products.multiply_pairs = multiply;
    return products;
  };
  static constexpr Products kPairs = with_pairs(N_AVX3::pairs::multiply);
  static constexpr Products kModelledPairs = with_pairs(N_AVX3::modelled_pairs::multiply);
  if (simd.has(kBf16Dots)) return std::string_view(simd.name).ends_with("-model") ? kModelledPairs : kPairs;
#endif
  return KEEL_TABLE_FOR(simd, kProducts);
}

}  // namespace keel::host
#endif
