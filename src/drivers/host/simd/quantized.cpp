#include "drivers/host/simd/quantized.h"

#include <bit>

#include "drivers/host/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "drivers/host/simd/quantized.cpp"
#include <hwy/foreach_target.h>  // Includes this file again for each target.

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace keel::host::HWY_NAMESPACE {
namespace {

// Each builds on those before it.
#include "drivers/host/simd/vectors.inc"

#include "drivers/host/simd/convert.inc"

#include "drivers/host/simd/rounding.inc"

#include "drivers/host/simd/quantized.inc"

constexpr Quantized kQuantized{.quantize = quantize,
                               .dequantize = dequantize,
                               .bounds = bounds,
                               .best_scale = best_scale,
                               .pack_nibbles = pack_nibbles,
                               .unpack_nibbles = unpack_nibbles};

}  // namespace
}  // namespace keel::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::host {

const Quantized& quantized_of(const Simd& simd) { return KEEL_TABLE_FOR(simd, kQuantized); }

}  // namespace keel::host
#endif
