// The makers of operators that work on single elements, or on each row by itself.
#pragma once

#include <algorithm>

#include "drivers/gpu/steps.h"

namespace keel::gpu::rowwise {

inline constexpr int64_t kLanes = 256;  // In a group of any of these kernels, but for maps on a CPU.
inline constexpr int64_t kOctet = 8;

void plan_activation(Steps& steps, const Node& node);
void plan_cumsum(Steps& steps, const Node& node);
void plan_dequantize(Steps& steps, const Node& node);
void plan_dynamic_ntk(Steps& steps, const Node& node);
void plan_elementwise(Steps& steps, const Node& node);
void plan_fill(Steps& steps, const Node& node);
void plan_layer_norm(Steps& steps, const Node& node);
void plan_quantize(Steps& steps, const Node& node);
void plan_reduce(Steps& steps, const Node& node);
void plan_rms_norm(Steps& steps, const Node& node);
void plan_rope(Steps& steps, const Node& node);
void plan_softmax(Steps& steps, const Node& node);

// These two work along the last of the three axes of `x`. For a reduction that axis of `y` has one element, and `op` is
// as the operator's.
void reduce_lines(Steps& steps, const Operand& y, const Operand& x, std::string_view op);
void sum_along_lines(Steps& steps, const Operand& y, const Operand& x, bool exclusive);

// Of a kernel that passes over each once.
inline Cost moving(std::initializer_list<Operand> operands) {
  Cost cost;
  for (const Operand& operand : operands) cost.bytes += static_cast<double>(operand.bytes());
  return cost;
}

// For a shape that only divides the operand's axes, which any strides allow.
inline Operand divided(const Operand& operand, std::initializer_list<int64_t> shape) {
  return operand.reshaped(shape).value();
}

// Where a word is among some that spaces separate, which is how a name becomes one of a kernel's enumerators.
inline int64_t place_among(std::string_view words, std::string_view word) {
  const std::vector<std::string_view> all = split(words);
  return std::ranges::find(all, word) - all.begin();
}

}  // namespace keel::gpu::rowwise
