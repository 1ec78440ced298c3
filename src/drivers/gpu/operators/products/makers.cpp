#include "drivers/gpu/makers.h"

#include "drivers/gpu/operators/products/gates.h"
#include "drivers/gpu/operators/products/linear.h"

namespace keel::gpu {
namespace {

bool plan_gate(Steps& steps, std::span<const Node> nodes) {
  const auto [gate, up, activation] = Gate(nodes);
  if (up) steps.plan(*up);
  plan_activated_linear(steps, gate->with("y", (*activation)["y"]), Activation::of(*activation), (*activation)["up"]);
  return true;
}

constexpr Maker kProductMakers[] = {
    {"grouped_linear", "x weight offsets bias weight_scale weight_zero x_scale y dtype bits compute",
     plan_grouped_linear},
    {"linear", "x weight bias residual weight_scale weight_zero x_scale y dtype bits compute", plan_linear},
    {"linear_sparse", "x values block_cols row_offsets bias weight_scale x_scale y dtype", plan_linear_sparse},
    {"matmul", "a b y", plan_matmul},
};
constexpr Shortcut kProductShortcuts[] = {{match_gate, plan_gate}};

}  // namespace

std::span<const Maker> product_makers() { return kProductMakers; }
std::span<const Shortcut> product_shortcuts() { return kProductShortcuts; }

}  // namespace keel::gpu
