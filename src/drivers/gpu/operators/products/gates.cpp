#include "drivers/gpu/operators/products/gates.h"

#include <algorithm>

namespace keel::gpu {
namespace {

bool activates(const Wiring& wiring, size_t node, size_t linear) {
  const int32_t result = wiring.value(linear, "y");
  return wiring.is(node, "activation") && wiring.attrs(node).integer("gated") == 0 &&
         wiring.value(node, "x") == result && wiring.root(node, "up") != result && wiring.dies_by(linear, "y", node) &&
         wiring.root(node, "y") == wiring.value(node, "y");
}

}  // namespace

bool reads_besides_x(const Wiring& wiring, size_t linear, int32_t root) {
  return std::ranges::any_of(std::array{"weight", "bias", "residual", "weight_scale", "weight_zero", "x_scale"},
                             [&](const char* port) { return wiring.root(linear, port) == root; });
}

size_t match_gate(const Wiring& wiring, size_t first) {
  if (!wiring.is(first, "linear")) return 0;
  const size_t second = first + 1;
  if (activates(wiring, second, first)) return 2;
  const int32_t result = wiring.root(first, "y");
  if (!wiring.is(second, "linear") || wiring.root(second, "x") == result || reads_besides_x(wiring, second, result))
    return 0;
  const auto is_gated = [&](size_t gate, size_t up) {
    return activates(wiring, second + 1, gate) && wiring.value(second + 1, "up") == wiring.value(up, "y") &&
           wiring.dies_by(up, "y", second + 1);
  };
  return is_gated(first, second) || is_gated(second, first) ? 3 : 0;
}

Gate::Gate(std::span<const Node> nodes) : gate(nodes.data()), activation(&nodes.back()) {
  if (nodes.size() == 2) return;
  up = &nodes[1];
  if (value_at(activation->description(), "x") != value_at(gate->description(), "y")) std::swap(gate, up);
}

}  // namespace keel::gpu
