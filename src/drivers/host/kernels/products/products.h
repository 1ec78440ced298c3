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
std::unique_ptr<Kernel> make_grouped_linear(const Node& node);
std::unique_ptr<Kernel> make_linear_sparse(const Node& node);
std::unique_ptr<Kernel> make_matmul(const Node& node);
std::unique_ptr<Kernel> make_quantize(const Node& node);
std::unique_ptr<Kernel> make_dequantize(const Node& node);

inline constexpr Maker kProductsMakers[] = {
    {"dequantize", make_dequantize},
    {"grouped_linear", make_grouped_linear},
    {"linear", nullptr},  // Always made from projections.
    {"linear_sparse", make_linear_sparse},
    {"matmul", make_matmul},
    {"quantize", make_quantize},
};

}  // namespace keel::host
