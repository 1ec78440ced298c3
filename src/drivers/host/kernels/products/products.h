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

inline constexpr Maker kProductsMakers[] = {
    {"linear", nullptr},  // Always made from projections.
};

}  // namespace keel::host
