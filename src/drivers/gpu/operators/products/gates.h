// Finds a linear layer whose result goes only to an activation, with the layer for its factor if there is one.
#pragma once

#include "drivers/gpu/makers.h"

namespace keel::gpu {

// Whether a node of `linear` reads a value, or a view of it, at a port other than "x".
bool reads_besides_x(const Wiring& wiring, size_t linear, int32_t root);

// How many nodes that is from `first` on: 2, 3 or else 0.
size_t match_gate(const Wiring& wiring, size_t first);

struct Gate {
  // Of the nodes that were matched.
  explicit Gate(std::span<const Node> nodes);

  const Node* gate;
  const Node* up = nullptr;
  const Node* activation;
};

}  // namespace keel::gpu
