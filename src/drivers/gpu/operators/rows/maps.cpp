// elementwise, fill and activation.
#include "drivers/gpu/device.h"
#include "drivers/gpu/operators/rows/activation.h"
#include "drivers/gpu/operators/rows/rows.h"

namespace keel::gpu::rowwise {
namespace {

// In the order of maps.cl.
constexpr std::string_view kFunctions =
    "cast neg abs exp log sqrt rsqrt tanh add sub mul div min max activate "
    "sin cos pow equal less greater and or not where";

// A CPU runs a group's lanes in turn, those with no work too, and that is most of a small call.
constexpr int32_t kCpuLanes = 64;

struct MapKernel {
  const char* name;
  int64_t item_elements;
  int64_t lane_items = 1;
};

// The result and the operands, which are broadcast to it, with the fewest axes that serve.
std::vector<Operand> ready_to_map(Steps& steps, std::span<const Operand> operands) {
  constexpr int32_t kMostAxes = 4;
  std::vector<Operand> ready{steps.write(operands[0])};
  for (const Operand& input : operands.subspan(1)) ready.push_back(steps.read(input).broadcast_to(operands[0].shape()));
  merge_axes(ready);
  if (ready[0].rank() <= kMostAxes) return ready;
  for (size_t i = 1; i < ready.size(); ++i) ready[i] = steps.read(ready[i], {});
  ready[0] = steps.write(ready[0], {});  // If it was staged above, it is dense, and is not staged again.
  return ready;
}

// The first operand is the result.
void run_map(Steps& steps, MapKernel kernel, std::initializer_list<Operand> operands,
             std::initializer_list<Argument> options) {
  const std::vector<Operand> ready = ready_to_map(steps, operands);
  Integers shape(4, 1);
  std::ranges::copy_backward(ready[0].shape(), shape.end());
  Integers sizes = shape;
  sizes.back() = divide_up(shape.back(), kernel.item_elements);
  const int64_t items = product(sizes);

  std::vector<Argument> arguments{items, shape.back(), Hint{ready[0].rank()}, sizes};
  for (const Operand& operand : ready) arguments.emplace_back(operand.broadcast_to(shape));
  arguments.insert(arguments.end(), options);
  const int32_t lanes = steps.traits().is_cpu ? kCpuLanes : kLanes;
  steps.run({"maps.cl", kernel.name, lanes}, divide_up(items, lanes * kernel.lane_items), moving(operands), arguments);
}

void map_floats(Steps& steps, std::string_view op, std::initializer_list<Operand> operands, float scalar,
                Activation activation = {}) {
  run_map(steps, {"map_floats", kOctet}, operands,
          {Hint{place_among(kFunctions, op)}, scalar, Hint{activation.kind}, activation.beta});
}

void map_any(Steps& steps, std::string_view op, std::initializer_list<Operand> operands, double scalar,
             keel_dtype scalar_dtype) {
  constexpr int64_t kMapped = 4;
  run_map(steps, {"map_any", 1, kMapped}, operands, {Hint{place_among(kFunctions, op)}, scalar, Hint{scalar_dtype}});
}

}  // namespace

void plan_elementwise(Steps& steps, const Node& node) {
  const Operand y = node["y"];
  const Operand a = node["a"];
  const Operand b = node["b"];
  const std::string_view op = node.text("op");
  double scalar = node.attrs().real("scalar");
  if (op == "cast" && a.dtype() == y.dtype()) return steps.copy(y, a);
  if (op == "where") return map_any(steps, op, {y, a, b, node["c"]}, scalar, y.dtype());
  const bool takes_floats = is_in(kFloats, a.dtype());
  if (takes_floats && op == "pow" && !b && scalar == 2) return map_floats(steps, "mul", {y, a, a}, 0);
  if (takes_floats && is_in(kFloats, y.dtype()) && place_among(kFunctions, op) < place_among(kFunctions, "activate")) {
    return map_floats(steps, op, {y, a, b}, node.real("scalar"));
  }
  if (has_word("and or", op)) scalar = scalar != 0 ? 1 : 0;  // It may be too small for f32.
  map_any(steps, op, {y, a, b, {}}, scalar, takes_floats ? KEEL_F32 : KEEL_I64);
}

void plan_fill(Steps& steps, const Node& node) {
  constexpr int64_t kChunkBytes = 16;
  const Operand y = node["y"];
  const double value = node.attrs().real("value");
  if (node["mask"]) return map_any(steps, "where", {y, node["mask"], {}, node["x"]}, value, y.dtype());
  run_map(steps, {"fill", kChunkBytes / dtype_size(y.dtype())}, {y}, {value});
}

void plan_activation(Steps& steps, const Node& node) {
  Operand x = node["x"];
  Operand up = node["up"];
  if (node.integer("gated") != 0) {
    const int64_t axis = node.integer("axis");
    const int64_t half = x.size(axis) / 2;
    up = x.sliced(axis, half, 2 * half);
    x = x.sliced(axis, 0, half);
  }
  map_floats(steps, "activate", {node["y"], x, up}, 1, Activation::of(node));
}

}  // namespace keel::gpu::rowwise
