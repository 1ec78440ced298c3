#include "drivers/gpu/operators/indexing/indexing.h"

namespace keel::gpu {

std::span<const Maker> indexing_makers() {
  using namespace indexing;
  static constexpr Maker kMakers[] = {
      {"as_strided", "x y size stride offset", plan_as_strided},
      {"concat", "x y axis", plan_concat},
      {"gather", "x index y axis batch_dims", plan_gather},
      {"gating", "expert_ids token_index offsets source_index inverse num_experts local_experts", plan_gating},
      {"moe_combine", "x inverse weights y", plan_moe_combine},
      {"multinomial", "probs uniform rng index num_samples replacement seed", plan_multinomial},
      {"scatter", "index updates x axis op", plan_scatter, true},
      {"slice", "x y starts ends axes steps", plan_slice},
      {"split", "x y axis sizes parts", plan_split},
      {"top_k", "x values index k axis largest", plan_top_k},
      {"topk_topp_sampling",
       "x row_top_k row_top_p row_temperature uniform rng index prob top_index top_logprobs input temperature top_k "
       "top_p num_logprobs seed",
       plan_topk_topp_sampling},
      {"transpose", "x y perm", plan_transpose},
  };
  return kMakers;
}

}  // namespace keel::gpu
