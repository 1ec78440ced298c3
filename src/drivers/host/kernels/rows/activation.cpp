#include "drivers/host/kernels/rows/map.h"
#include "drivers/host/kernels/rows/rows.h"

namespace keel::host {
namespace {

// x, and the factor if there is one.
std::vector<MapOperand> operands_of(const Node& node) {
  const Operand x = node["x"];
  if (node["up"]) return {{x, KEEL_F32}, {node["up"], KEEL_F32}};
  if (node.attrs().integer("gated") == 0) return {{x, KEEL_F32}};
  const int32_t axis = resolve_axis(node.attrs().integer("axis"), x.rank());
  const int64_t half = x.size(axis) / 2;
  return {{x.viewed(slice(x.layout, {axis, 0, half, 1})), KEEL_F32},
          {x.viewed(slice(x.layout, {axis, half, 2 * half, 1})), KEEL_F32}};
}

}  // namespace

Activation Activation::of(const Node& node) {
  constexpr std::pair<std::string_view, Unary> kKinds[] = {
      {"relu", Unary::relu},         {"sigmoid", Unary::sigmoid}, {"tanh", Unary::tanh},           {"log", Unary::log},
      {"silu", Unary::silu},         {"gelu", Unary::gelu},       {"gelu_tanh", Unary::gelu_tanh}, {"elu", Unary::elu},
      {"softplus", Unary::softplus},
  };
  if (node.attrs().text("kind") == "leaky_relu") return {Unary::leaky_relu, node.real("negative_slope")};
  if (const auto function = look_up(kKinds, node.attrs().text("kind"))) return {*function, node.real("beta")};
  return {Unary::silu, 1.702F};  // quick_gelu
}

std::unique_ptr<Kernel> make_activation(const Node& node) {
  std::vector<MapOperand> operands = operands_of(node);
  const auto function = [simd = &node.simd(), activation = Activation::of(node), has_factor = operands.size() > 1](
                            Sources from, Sink<void> to, int64_t count) {
    simd->gated(activation.function, activation.beta, static_cast<const float*>(from[0]),
                has_factor ? static_cast<const float*>(from[1]) : nullptr, to.as<float>(), count);
  };
  return make_map(node, {std::move(operands), KEEL_F32, 2 * Grid::kCostly, function});
}

}  // namespace keel::host
