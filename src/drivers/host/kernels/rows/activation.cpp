#include "drivers/host/kernels/rows/rows.h"

namespace keel::host {
namespace {

class ActivationKernel final : public Kernel {
 public:
  explicit ActivationKernel(const Node& node)
      : simd_(node.simd()),
        activation_(Activation::of(node)),
        x_(node.matrix("x", 0)),
        up_(node.matrix("up", 0)),
        y_(node.matrix("y", 0)),
        grid_(1, y_.columns(), Grid::kCostly) {
    if (node.attrs().integer("gated") == 0) return;
    const Operand x = node["x"];
    const int32_t axis = resolve_axis(node.attrs().integer("axis"), x.rank());
    const int64_t half = x.size(axis) / 2;
    x_ = {simd_, x.viewed(slice(x.layout, {axis, 0, half, 1})), 0};
    up_ = {simd_, x.viewed(slice(x.layout, {axis, half, 2 * half, 1})), 0};
  }

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t phase) const override { return grid_.tiles(phase); }

  void run(const Frame& frame, Tile tile) const override {
    grid_.for_each_chunk(tile.index, [&](Span span) {
      Chunk<> values;
      Chunk<> factors;
      const float* const up = up_ ? up_.read(frame, span, factors.data()) : nullptr;
      float* y = y_.target(frame, span, values.data());
      if (y == up) y = values.data();
      activation_.apply(simd_, x_.read(frame, span, values.data()), up, y, span.count);
      y_.write(frame, span, y);
    });
  }

 private:
  const Simd& simd_;
  Activation activation_;
  Matrix x_;
  Matrix up_;
  Matrix y_;
  Grid grid_;
};

}  // namespace

Activation Activation::of(const Node& node) {
  constexpr std::pair<std::string_view, Unary> kKinds[] = {
      {"relu", Unary::relu}, {"sigmoid", Unary::sigmoid}, {"tanh", Unary::tanh},           {"log", Unary::log},
      {"silu", Unary::silu}, {"gelu", Unary::gelu},       {"gelu_tanh", Unary::gelu_tanh},
  };
  if (const auto function = look_up(kKinds, node.attrs().text("kind"))) return {*function, node.real("beta")};
  return {Unary::silu, 1.702F};  // quick_gelu
}

std::unique_ptr<Kernel> make_activation(const Node& node) { return std::make_unique<ActivationKernel>(node); }

}  // namespace keel::host
