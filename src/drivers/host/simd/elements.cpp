#include "drivers/host/simd/elements.h"

#include <bit>
#include <utility>

#include "drivers/host/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "drivers/host/simd/elements.cpp"
#include <hwy/foreach_target.h>  // Includes this file again for each target.

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace keel::host::HWY_NAMESPACE {
namespace {

// Each builds on those before it.
#include "drivers/host/simd/vectors.inc"
#include "drivers/host/simd/walks.inc"

#include "drivers/host/simd/bundles.inc"

#include "drivers/host/simd/elements.inc"

constexpr Elements kElements{
    .integer = integer, .test = test, .select = select, .cast = cast, .cast_to_odd = cast_to_odd};

}  // namespace
}  // namespace keel::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::host {

const Elements& elements_of(const Simd& simd) { return KEEL_TABLE_FOR(simd, kElements); }

}  // namespace keel::host
#endif
