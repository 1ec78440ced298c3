#include "drivers/host/simd/attention.h"

#include <utility>

#include "drivers/host/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "drivers/host/simd/attention.cpp"
#include <hwy/foreach_target.h>  // Includes this file again for each target.

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace keel::host::HWY_NAMESPACE {
namespace {

// Each builds on those before it.
#include "drivers/host/simd/vectors.inc"

#include "drivers/host/simd/convert.inc"
#include "drivers/host/simd/factors.inc"
#include "drivers/host/simd/functions.inc"

#include "drivers/host/simd/attention_blocks.inc"

#include "drivers/host/simd/attention_scores.inc"
#include "drivers/host/simd/attention_softmax.inc"
#include "drivers/host/simd/attention_values.inc"

constexpr Attention kAttention{.list = list,
                               .count_steps = count_steps,
                               .place_queries = place_queries,
                               .score = score,
                               .pack_keys = pack_keys,
                               .score_packed = score_packed,
                               .change = change,
                               .exponentiate = exponentiate,
                               .weigh = weigh,
                               .pack_values = pack_values,
                               .weigh_packed = weigh_packed,
                               .merge = merge,
                               .normalize = normalize,
                               .mix = mix};

}  // namespace
}  // namespace keel::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::host {

const Attention& attention_of(const Simd& simd) { return KEEL_TABLE_FOR(simd, kAttention); }

}  // namespace keel::host
#endif
