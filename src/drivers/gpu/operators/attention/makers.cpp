#include "drivers/gpu/makers.h"

#include "drivers/gpu/operators/attention/attention.h"

namespace keel::gpu {
namespace {

size_t match_turned_keys(const Wiring& wiring, size_t first) { return TurnedKeys::matches(wiring, first) ? 2 : 0; }

bool plan_turned_keys(Steps& steps, std::span<const Node> nodes) {
  const Node& rope = nodes[0];
  if (!TurnedKeys::suits(rope, nodes[1])) return false;
  TurnedKeys(steps, rope, nodes[1]).write(steps, steps.write(rope["q_out"]), steps.write(rope["k_out"]));
  return true;
}

}  // namespace

std::span<const Maker> attention_makers() {
  static constexpr Maker kMakers[] = {
      {"fa_update", "parts lse y lse_out", plan_fa_update},
      {"paged_attention",
       "q k_cache v_cache block_table kv_lens q_lens mask alibi_slopes q_scale k_scale v_scale k_zero v_zero y lse "
       "causal scale window softcap clamp_min clamp_max alibi compute",
       plan_attention},
      {"razor_attention", "q k v y lse tile_len q_tiles kv_tiles pre_tokens next_tokens block scale",
       plan_razor_attention},
      {"relay_attention", "q k v shared_k shared_v kv_lens group shared_lens y lse scale", plan_relay_attention},
      {"reshape_and_cache", "k v slots k_scale v_scale k_zero v_zero k_cache v_cache", plan_reshape_and_cache, true},
      {"self_attention",
       "q k v q_lens kv_lens mask alibi_slopes q_scale k_scale v_scale k_zero v_zero y lse "
       "causal scale window softcap clamp_min clamp_max alibi compute",
       plan_attention},
  };
  return kMakers;
}

std::span<const Shortcut> attention_shortcuts() {
  static constexpr Shortcut kShortcuts[] = {{match_turned_keys, plan_turned_keys}};
  return kShortcuts;
}

}  // namespace keel::gpu
