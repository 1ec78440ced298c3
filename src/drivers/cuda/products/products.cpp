#include "drivers/cuda/products/products.h"

#include <algorithm>
#include <array>

#include "drivers/cuda/driver.h"
#include "drivers/cuda/products/gemm.h"
#include "drivers/cuda/products/large_product.h"
#include "drivers/gpu/operators/products/gates.h"

namespace keel::cuda {
namespace {

using gpu::Node;
using gpu::Operand;
using gpu::Steps;
using gpu::Wiring;

bool may_narrow(const Node& linear) {
  return linear.text("compute") == "bf16" || (linear.text("compute") == "i8" && linear["weight_scale"]);
}

// The sums of i8 x must be exact, as those of Keel's own kernel are.
bool is_large_layer(const Node& linear) {
  const Operand x = linear["x"];
  return x.dtype() != KEEL_I8 && is_large(1, product(x.shape().first(x.rank() - 1)), linear["y"].size(-1), x.size(-1));
}

bool is_narrow_layer(const Node& linear) {
  return may_narrow(linear) && factor_type(linear["x"].dtype(), linear["weight"].dtype(), true) == KEEL_BF16 &&
         is_large_layer(linear);
}

LargeProduct layer_of(Steps& steps, const Node& linear) {
  const auto read = [&](const char* port) { return steps.read(linear[port], {0, -1}); };
  return {read("x"),
          read("weight"),
          read("weight_scale"),
          read("weight_zero"),
          read("bias"),
          read("residual"),
          steps.write(linear["y"], {0, -1}),
          may_narrow(linear)};
}

bool plan_large_linear(Steps& steps, std::span<const Node> nodes) {
  if (!is_large_layer(nodes[0])) return false;
  plan_large_product(steps, layer_of(steps, nodes[0]));
  return true;
}

bool plan_large_matmul(Steps& steps, std::span<const Node> nodes) {
  const Operand a = nodes[0]["a"];
  const Operand b = nodes[0]["b"].swapped(-1, -2);
  const Operand y = nodes[0]["y"];
  const bool has_one_b = product(b.shape().first(b.rank() - 2)) == 1;
  const int64_t rows = has_one_b ? y.count() / y.size(-1) : y.size(-2);
  if (!is_large(y.count() / y.size(-1) / rows, rows, y.size(-1), a.size(-1))) return false;
  const auto read = [&](const Operand& operand) {
    if (has_one_b) return steps.read(operand, {0, -1});
    std::vector<int64_t> shape(y.shape().begin(), y.shape().end() - 2);
    shape.insert(shape.end(), {operand.size(-2), operand.size(-1)});
    return steps.read(steps.read(operand).broadcast_to(shape), {-2, -1});
  };
  plan_large_product(steps, {.x = read(a), .weight = read(b), .y = steps.write(y, {has_one_b ? 0 : -2, -1})});
  return true;
}

// The portable shortcut would give these nodes to Keel's own kernel.
bool plan_gate_apart(Steps& steps, std::span<const Node> nodes) {
  if (!is_large_layer(*gpu::Gate(nodes).gate)) return false;
  for (const Node& node : nodes) steps.plan(node);
  return true;
}

bool takes_only_as_x(const Wiring& wiring, size_t linear, int32_t x) {
  return wiring.is(linear, "linear") && !wiring.attrs(linear).text("compute").empty() &&
         wiring.value(linear, "x") == x && !gpu::reads_besides_x(wiring, linear, x);
}

// Layers that take the same x and no result of each other's, and then perhaps their activation and its layer.
size_t match_layers_on(const Wiring& wiring, size_t first, int32_t x) {
  size_t end = first;
  for (; takes_only_as_x(wiring, end, x) && wiring.root(end, "y") == wiring.value(end, "y"); ++end) {
    for (size_t earlier = first; earlier < end; ++earlier) {
      if (gpu::reads_besides_x(wiring, end, wiring.value(earlier, "y"))) return end - first;
    }
  }
  const bool passes_on = end > first && gpu::match_gate(wiring, first) == end - first + 1 &&
                         takes_only_as_x(wiring, end + 1, wiring.value(end, "y")) && wiring.dies_by(end, "y", end + 1);
  return end - first + (passes_on ? 2 : 0);
}

size_t match_prompt_layers(const Wiring& wiring, size_t first) {
  if (wiring.is(first, "linear")) {
    const size_t length = match_layers_on(wiring, first, wiring.value(first, "x"));
    return length > 1 ? length : 0;
  }
  if (!wiring.is(first, "rms_norm") && !wiring.is(first, "layer_norm")) return 0;
  const int32_t normed = wiring.value(first, "y");
  const size_t length = match_layers_on(wiring, first + 1, normed);
  if (length == 0) return 0;
  const bool has_gate = wiring.is(first + length - 1, "activation");
  const size_t last_layer = first + length - (has_gate ? 2 : 0);
  return wiring.dies_by(first, "y", last_layer) ? 1 + length : 0;
}

int64_t bytes_between(const Operand& first, const Operand& second) {
  return static_cast<int64_t>(address_of({second.place.memory, second.place.offset}) -
                              address_of({first.place.memory, first.place.offset}));
}

// Two matrices as one stack, if the second is a fixed and suitable distance beyond the first.
Operand stacked(const Operand& first, const Operand& second) {
  constexpr int64_t kFarthest = int64_t{1} << 40;  // As far as the copy engine's strides go.
  const int64_t bytes = bytes_between(first, second);
  const bool are_alike = first.stride(1) == second.stride(1) && first.stride(2) == second.stride(2);
  if (first.place.buffer != second.place.buffer || !are_alike || bytes < 0 || bytes >= kFarthest ||
      bytes % kGemmAlignment != 0)
    return {};
  Operand both = first;
  both.layout.type.shape[0] = 2;
  both.layout.strides[0] = bytes / dtype_size(first.dtype());
  return both;
}

bool are_twins(const Node& first, const Node& second) {
  const auto is_bare = [](const Node& layer) {
    return layer["weight"].dtype() == KEEL_BF16 && !layer["bias"] && !layer["residual"];
  };
  return is_bare(first) && is_bare(second) && same_type(first["y"].layout.type, second["y"].layout.type);
}

// One call serves both if their addresses allow. Those may differ from run to run, so they change no bit.
void plan_twins(Steps& steps, LargeProduct first, LargeProduct second) {
  if (bytes_between(first.weight, second.weight) < 0) std::swap(first, second);
  const LargeProduct both{.x = stacked(first.x, first.x),
                          .weight = stacked(first.weight, second.weight),
                          .y = stacked(first.y, second.y),
                          .may_narrow = true};
  if (both.x && both.weight && both.y) return plan_large_product(steps, both);
  first.siblings = second.siblings = 2;
  plan_large_product(steps, first);
  plan_large_product(steps, second);
}

void plan_siblings(Steps& steps, std::span<const Node> layers) {
  for (size_t i = 0; i < layers.size(); ++i) {
    const LargeProduct layer = layer_of(steps, layers[i]);
    if (i + 1 < layers.size() && are_twins(layers[i], layers[i + 1])) {
      plan_twins(steps, layer, layer_of(steps, layers[++i]));
    } else {
      plan_large_product(steps, layer);
    }
  }
}

// Gives the activation's result, which like the layers' own is bf16.
Operand plan_narrow_gate(Steps& steps, std::vector<Node> layers, const Node& activation) {
  // In the order of their addresses, the results suit one call.
  if (bytes_between(layers.front()["weight"], layers.back()["weight"]) < 0) std::ranges::reverse(layers);
  const Operand result = steps.scratch(KEEL_BF16, activation["y"].shape());
  Node narrow = activation.with("y", result);
  for (Node& layer : layers) {
    const bool is_gate = value_at(layer.description(), "y") == value_at(activation.description(), "x");
    layer = layer.with("y", steps.scratch(KEEL_BF16, result.shape()));
    narrow = narrow.with(is_gate ? "x" : "up", layer["y"]);
  }
  plan_siblings(steps, layers);
  steps.plan(narrow);
  return result;
}

bool plan_prompt_layers(Steps& steps, std::span<const Node> nodes) {
  const auto is_linear = [](const Node& node) { return node.name() == "linear"; };
  if (!std::ranges::all_of(nodes, [&](const Node& node) { return !is_linear(node) || is_narrow_layer(node); }))
    return false;
  const bool has_norm = !is_linear(nodes[0]);
  const std::span<const Node> rest = nodes.subspan(has_norm ? 1 : 0);
  Operand x = rest[0]["x"];
  if (has_norm || x.dtype() != KEEL_BF16) {
    const Operand wide = std::exchange(x, steps.scratch(KEEL_BF16, x.shape()));
    if (has_norm) {
      steps.plan(nodes[0].with("y", x));
    } else {
      convert_matrices(steps, steps.write(x, {0, -1}), steps.read(wide, {0, -1}));
    }
  }
  std::vector<Node> layers(rest.begin(), std::ranges::find_if_not(rest, is_linear));
  for (Node& layer : layers) layer = layer.with("x", x);
  if (layers.size() == rest.size()) {
    plan_siblings(steps, layers);
  } else {
    const Operand activated = plan_narrow_gate(steps, layers, rest[layers.size()]);
    plan_large_product(steps, layer_of(steps, rest.back().with("x", activated)));
  }
  return true;
}

constexpr gpu::Shortcut kLibraryShortcuts[] = {
    {match_prompt_layers, plan_prompt_layers},
    {gpu::match_gate, plan_gate_apart},
    {[](const Wiring& wiring, size_t node) -> size_t { return wiring.is(node, "linear") ? 1 : 0; }, plan_large_linear},
    {[](const Wiring& wiring, size_t node) -> size_t { return wiring.is(node, "matmul") ? 1 : 0; }, plan_large_matmul},
};

}  // namespace

std::span<const gpu::Shortcut> library_shortcuts() { return kLibraryShortcuts; }

}  // namespace keel::cuda
