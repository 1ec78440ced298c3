// The operators that copy views: split, concat, slice, transpose and as_strided.
#include <numeric>

#include "drivers/gpu/operators/indexing/indexing.h"

namespace keel::gpu::indexing {

void plan_as_strided(Steps& steps, const Node& node) {
  const Operand flat = steps.read(node["x"], {});
  const Operand y = node["y"];
  Operand picked = flat.sliced(0, node.integer("offset"), flat.count());
  picked.layout = {y.layout.type};
  // Nothing bounds the stride of an axis that is never stepped along.
  for (int32_t axis = 0; axis < y.rank(); ++axis) {
    if (y.size(axis) > 1) picked.layout.strides[axis] = node.ints("stride")[axis] * flat.stride(0);
  }
  steps.copy(y, picked);
}

void plan_concat(Steps& steps, const Node& node) {
  const int64_t axis = node.integer("axis");
  int64_t start = 0;
  for (size_t i = 0; i < node.input_count(); ++i) {
    const Operand part = node.input(i);
    steps.copy(node["y"].sliced(axis, start, start + part.size(axis)), part);
    start += part.size(axis);
  }
}

void plan_slice(Steps& steps, const Node& node) {
  const std::span<const int64_t> axes = node.ints("axes");
  const std::span<const int64_t> strides = node.ints("steps");
  Operand x = node["x"];
  for (int64_t i = 0; i < std::ssize(node.ints("starts")); ++i) {
    x = x.sliced(axes.empty() ? i : axes[i], node.ints("starts")[i], node.ints("ends")[i],
                 strides.empty() ? 1 : strides[i]);
  }
  steps.copy(node["y"], x);
}

void plan_split(Steps& steps, const Node& node) {
  const int64_t axis = node.integer("axis");
  int64_t start = 0;
  for (size_t i = 0; i < node.output_count(); ++i) {
    const Operand part = node.output(i);
    steps.copy(part, node["x"].sliced(axis, start, start + part.size(axis)));
    start += part.size(axis);
  }
}

void plan_transpose(Steps& steps, const Node& node) {
  const Operand x = node["x"];
  std::vector<int64_t> reversed(x.rank());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  steps.copy(node["y"], x.permuted(node.ints("perm").empty() ? reversed : node.ints("perm")));
}

}  // namespace keel::gpu::indexing
