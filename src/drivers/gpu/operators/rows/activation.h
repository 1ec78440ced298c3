// What activate() in activations.cl takes, for the operator and for layers that fuse it.
#pragma once

#include <algorithm>
#include <array>

#include "drivers/gpu/node.h"

namespace keel::gpu {

struct Activation {
  // Of a node of the operator `activation`.
  static Activation of(const Node& node) {
    // In the order of activations.cl.
    constexpr std::array<std::string_view, 10> kKinds{"relu", "sigmoid",   "tanh",       "log", "silu",
                                                      "gelu", "gelu_tanh", "leaky_relu", "elu", "softplus"};
    const bool is_quick = node.text("kind") == "quick_gelu";
    return {std::ranges::find(kKinds, is_quick ? "silu" : node.text("kind")) - kKinds.begin(),
            is_quick ? 1.702F : node.real(node.text("kind") == "leaky_relu" ? "negative_slope" : "beta")};
  }

  int64_t kind = 0;  // Pass it as a Hint.
  float beta = 1;
};

}  // namespace keel::gpu
