// Matrix products, and the quantisation of their operands.
#pragma once

#include "drivers/host/kernels/kernels.h"

namespace keel::host {

// The nodes of a Projection.
struct ProjectionNodes {
  Node linear;
  std::optional<Node> activation;
  std::optional<Node> up;
};
std::unique_ptr<Kernel> make_linear(std::span<const ProjectionNodes> projections);
std::unique_ptr<Kernel> make_quantize(const Node& node);
std::unique_ptr<Kernel> make_dequantize(const Node& node);

inline constexpr Maker kProductsMakers[] = {
    {"dequantize", make_dequantize}, {"quantize", make_quantize}, {"linear", nullptr},  // Always made from projections.
};

}  // namespace keel::host
