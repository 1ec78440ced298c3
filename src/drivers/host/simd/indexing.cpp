#include "drivers/host/simd/indexing.h"

#include "drivers/host/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "drivers/host/simd/indexing.cpp"
#include <hwy/foreach_target.h>  // Includes this file again for each target.

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace keel::host::HWY_NAMESPACE {
namespace {

// Each builds on those before it.
#include "drivers/host/simd/vectors.inc"

#include "drivers/host/simd/convert.inc"
#include "drivers/host/simd/functions.inc"

#include "drivers/host/simd/copies.inc"
#include "drivers/host/simd/folds.inc"
#include "drivers/host/simd/ranks.inc"
#include "drivers/host/simd/scans.inc"

constexpr Indexing kIndexing{.copy = copy,
                             .copy_listed = copy_listed,
                             .fold_along = fold_along,
                             .fold_across = fold_across,
                             .track_extremes = track_extremes,
                             .weighted_sum = weighted_sum,
                             .scan_along = scan_along,
                             .scan_across = scan_across,
                             .column_bests = column_bests,
                             .collect = collect,
                             .sort_few = sort_few,
                             .weigh = weigh,
                             .tally = tally,
                             .sift = sift};

}  // namespace
}  // namespace keel::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::host {

const Indexing& indexing_of(const Simd& simd) { return KEEL_TABLE_FOR(simd, kIndexing); }

}  // namespace keel::host
#endif
