#include "drivers/gpu/operators/products/linear.h"

#include <algorithm>

#include "drivers/gpu/operators/products/tiling.h"

namespace keel::gpu {
namespace {

// What product.cl takes. Each operand is ready, and has at most four axes, which broadcast.
struct Product {
  Operand x, weight, weight_scale, weight_zero, x_scale, bias, residual, up, y;
  std::optional<Activation> activation;
  Operand offsets;
};

void run_product(Steps& steps, const Product& product) {
  // A longer sum takes several dispatches, so that no group runs for long.
  constexpr int64_t kMostRuns = 4096;
  const int64_t rows = product.y.size(-2);
  const int64_t columns = product.y.size(-1);
  const int64_t depth = product.x.size(-1);
  const int64_t experts = product.offsets ? product.weight.size(0) : 0;
  const int64_t count = product.y.count() / rows / columns;
  const int64_t scale_groups = product.weight_scale && depth > 0 ? product.weight_scale.size(-1) : 1;
  const int64_t runs_in_group = divide_up(depth / scale_groups, Tiling::kRun);
  const int64_t runs = scale_groups * runs_in_group;
  const bool is_exact = product.x.dtype() == KEEL_I8;
  const int64_t stride = is_exact && runs > 0 ? round_up(kMostRuns, runs_in_group) : kMostRuns;

  const int64_t bands = std::clamp<int64_t>(experts, 1, rows);
  const Tiling tiling =
      Tiling::of(steps.traits(), {count * bands, divide_up(rows, bands), columns, std::min(runs, stride), is_exact});
  const int64_t row_tiles = product.offsets ? rows / tiling.rows() + experts + 2 : divide_up(rows, tiling.rows());
  const int64_t column_tiles = divide_up(columns, tiling.columns());

  const int64_t dispatches = std::max<int64_t>(divide_up(runs, stride), 1);
  const auto share = [&](int64_t amount) { return static_cast<double>(amount) / static_cast<double>(dispatches); };
  const Cost cost{.bytes = share(product.x.bytes() + product.weight.bytes() + product.y.bytes()),
                  .flops = 2 * share(depth) * static_cast<double>(product.y.count())};
  const Operand carried = dispatches > 1 ? steps.scratch(KEEL_F32, product.y.shape()) : Operand();
  for (int64_t index = 0; index < dispatches; ++index) {
    const Product end = index + 1 == dispatches ? product : Product{.y = carried};
    const Activation activation = end.activation.value_or(Activation{.kind = -1});
    steps.run(Tiling::kernel(steps.traits(), "product.cl", "product"), count * row_tiles * column_tiles, cost,
              {as_stack(product.x),
               as_stack(product.weight),
               as_stack(product.weight_scale),
               as_stack(product.weight_zero),
               index > 0 ? as_stack(carried) : Operand(),
               as_stack(end.x_scale),
               as_stack(end.bias),
               as_stack(end.residual),
               as_stack(end.up),
               as_stack(end.y),
               Hint{activation.kind},
               activation.beta,
               product.offsets,
               experts,
               as_stack(product.y).size(1),
               rows,
               columns,
               depth / scale_groups,
               index * stride,
               std::min(runs, (index + 1) * stride),
               Hint{tiling.lane_shift},
               tiling.across_shift,
               tiling.place_shift,
               row_tiles,
               column_tiles});
  }
}

// With the ports that linear and grouped_linear share.
Product product_of(Steps& steps, const Node& node) {
  return {.x = steps.read(node["x"], {-1}),
          .weight = steps.read(node["weight"]),
          .weight_scale = steps.read(node["weight_scale"]),
          .weight_zero = steps.read(node["weight_zero"]),
          .x_scale = row_scales(steps, node),
          .bias = steps.read(node["bias"], {-1}),
          .residual = steps.read(node["residual"], {-1}),
          .y = steps.write(node["y"], {-1})};
}

}  // namespace

Operand as_stack(const Operand& operand) {
  if (!operand) return {};
  Operand stack = operand;
  stack.layout = {.type = {.dtype = operand.dtype(), .rank = 4, .shape = {1, 1, 1, 1}}};
  for (int32_t axis = -operand.rank(); axis < 0; ++axis) {
    stack.layout.type.shape[4 + axis] = operand.size(axis);
    stack.layout.strides[4 + axis] = operand.size(axis) == 1 ? 0 : operand.stride(axis);
  }
  return stack;
}

Operand row_scales(Steps& steps, const Node& node) {
  const Operand scale = node["x_scale"];
  if (!scale) return {};
  const Operand x = node["x"];
  std::vector<int64_t> shape(x.shape().begin(), x.shape().end() - 1);
  const std::array column{product(shape), int64_t{1}};
  if (scale.rank() == x.rank()) shape.push_back(1);
  return steps.read(scale.broadcast_to(shape), {}).reshaped(column).value();
}

void plan_linear(Steps& steps, const Node& node) {
  if (node["y"].count() > 0) run_product(steps, product_of(steps, node));
}

void plan_activated_linear(Steps& steps, const Node& node, Activation activation, const Operand& up) {
  Product layer = product_of(steps, node);
  layer.activation = activation;
  layer.up = steps.read(up, {-1});
  run_product(steps, layer);
}

void plan_grouped_linear(Steps& steps, const Node& node) {
  Product layers = product_of(steps, node);
  const int64_t experts = layers.weight.size(0);
  const int64_t rows = layers.y.size(0);
  layers.bias = layers.bias.reshaped(std::array{experts, int64_t{1}, layers.y.size(1)}).value();
  layers.offsets = steps.read(node["offsets"]);
  const Check check = steps.check([rows](int64_t entry, int64_t offset) {
    return format("'offsets': expected entries that rise from 0 to at most {}, got {} as entry {}", rows, offset,
                  entry);
  });
  const Kernel checker{"product.cl", "check_offsets"};
  steps.run(checker, divide_up(experts + 1, checker.lanes), {}, {layers.offsets, experts + 1, rows, check});
  run_product(steps, layers);
}

void plan_matmul(Steps& steps, const Node& node) {
  const Operand y = node["y"];
  const Operand b = node["b"].swapped(-1, -2);
  if (product(b.shape().first(b.rank() - 2)) == 1) {
    run_product(steps, {.x = steps.read(node["a"], {-1}), .weight = steps.read(b, {-1}), .y = steps.write(y, {-1})});
    return;
  }
  const auto read_stack = [&](const Operand& operand) {
    std::vector<int64_t> shape(y.shape().begin(), y.shape().end() - 2);
    shape.insert(shape.end(), {operand.size(-2), operand.size(-1)});
    return steps.read(steps.read(operand).broadcast_to(shape), {-3, -2, -1});
  };
  run_product(steps, {.x = read_stack(node["a"]), .weight = read_stack(b), .y = steps.write(y, {-3, -2, -1})});
}

}  // namespace keel::gpu
