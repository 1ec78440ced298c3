// Linear layers, for the operators and shortcuts that are made of them.
#pragma once

#include "drivers/gpu/operators/rows/activation.h"
#include "drivers/gpu/steps.h"

namespace keel::gpu {

// Adds the steps of `linear` for a node that has its ports, such as one of linear_parallel that Node::with has changed.
// The type of "y" is the result's, whatever the attributes say. If "y" must be staged, it is written as the node ends.
void plan_linear(Steps& steps, const Node& node);

// Likewise, but "y" gets the activation of the result, times `up` if that is present.
void plan_activated_linear(Steps& steps, const Node& node, Activation activation, const Operand& up);

void plan_grouped_linear(Steps& steps, const Node& node);
void plan_linear_sparse(Steps& steps, const Node& node);
void plan_matmul(Steps& steps, const Node& node);

// With four axes, as tile_sums.cl wants. Those that it lacks or that have one entry get the stride 0.
Operand as_stack(const Operand& operand);
// "x_scale", ready for a kernel, as [rows of x, 1].
Operand row_scales(Steps& steps, const Node& node);

}  // namespace keel::gpu
