// Moving, sorting and choosing elements.
#pragma once

#include "drivers/gpu/steps.h"

namespace keel::gpu::indexing {

void plan_as_strided(Steps& steps, const Node& node);
void plan_concat(Steps& steps, const Node& node);
void plan_gather(Steps& steps, const Node& node);
void plan_gating(Steps& steps, const Node& node);
void plan_moe_combine(Steps& steps, const Node& node);
void plan_multinomial(Steps& steps, const Node& node);
void plan_scatter(Steps& steps, const Node& node);
void plan_slice(Steps& steps, const Node& node);
void plan_split(Steps& steps, const Node& node);
void plan_top_k(Steps& steps, const Node& node);
void plan_topk_topp_sampling(Steps& steps, const Node& node);
void plan_transpose(Steps& steps, const Node& node);

inline Cost moving(int64_t bytes) { return {.bytes = static_cast<double>(bytes)}; }

// For a kernel in which each lane has one item.
inline void run_items(Steps& steps, const Kernel& kernel, int64_t items, Cost cost,
                      const std::vector<Argument>& arguments) {
  steps.run(kernel, divide_up(items, kernel.lanes), cost, arguments);
}

// How many neighbours on the last axis a lane gives to move_run() of slices.cl.
inline int64_t run_length(const Operand& target, const Operand& source) {
  constexpr int64_t kChunkBytes = 16;
  const int64_t in_chunk = kChunkBytes / dtype_size(target.dtype());
  return target.stride(-1) == 1 && source.stride(-1) == 1 && target.size(-1) >= in_chunk ? in_chunk : 1;
}

// For place_of() of slices.cl.
inline Check check_index(Steps& steps) {
  return steps.check([](int64_t places, int64_t index) {
    return format("'index': expected one of the {} on the axis, got {}", places, index);
  });
}

}  // namespace keel::gpu::indexing
