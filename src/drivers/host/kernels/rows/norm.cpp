#include <cmath>

#include "drivers/host/kernels/rows/rows.h"

namespace keel::host {
namespace {

struct NormKind {
  bool centred;
  int32_t axis;
  float residual_scale;
  float weight_offset;
};

// Only the last pass over a row writes, and it reads each chunk first, so the outputs may be the inputs.
class Norm final : public Kernel {
 public:
  Norm(const Node& node, NormKind kind)
      : simd_(node.simd()),
        kind_(kind),
        epsilon_(node.attrs().real("epsilon")),
        x_(node.matrix("x", kind.axis)),
        weight_(node.matrix("weight", 0)),
        y_(node.matrix("y", kind.axis)),
        bias_(node.matrix("bias", 0)),
        residual_(node.matrix("residual", kind.axis)),
        sum_(node.matrix("sum", kind.axis)),
        grid_(Grid::of_whole_rows(x_.columns() > 0 ? x_.rows() : 0, x_.columns(), Grid::kCheap / 2)) {}

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t phase) const override { return grid_.tiles(phase); }

  void run(const Frame& frame, Tile tile) const override {
    grid_.for_each_span(tile.index, [&](Span row) {
      Affine terms = statistics(frame, row);
      for_each_chunk(row, [&](Span span) {
        Chunk<> spare;
        Chunk<> result;
        Chunk<> weights;
        Chunk<> biases;
        const Span channels{0, span.first, span.count};
        terms.weight = weight_ ? weight_.read(frame, channels, weights.data()) : nullptr;
        terms.bias = bias_ ? bias_.read(frame, channels, biases.data()) : nullptr;
        const float* const s = summed(frame, span, spare.data());
        if (sum_) sum_.write(frame, span, s);
        float* const y = y_.target(frame, span, result.data());
        simd_.affine(terms, s, y, span.count);
        y_.write(frame, span, y);
      });
    });
  }

 private:
  // x + residual_scale·residual, rounded to the type of x.
  const float* summed(const Frame& frame, Span span, float* spare) const {
    const float* const x = x_.read(frame, span, spare);
    if (!residual_) return x;
    Chunk<> other;
    simd_.blend(x, 1, residual_.read(frame, span, other.data()), kind_.residual_scale, spare, span.count);
    if (x_.dtype() != KEEL_F32) {
      auto* const rounded = reinterpret_cast<std::byte*>(other.data());
      simd_.narrow(x_.dtype(), spare, rounded, span.count);
      simd_.widen(x_.dtype(), rounded, spare, span.count);
    }
    return spare;
  }

  // The means of s − shift and of its square.
  [[nodiscard]] std::pair<double, double> means(const Frame& frame, Span row, float shift) const {
    double sum = 0;
    double squares = 0;
    for_each_chunk(row, [&](Span span) {
      Chunk<> spare;
      const Moments part = simd_.moments(summed(frame, span, spare.data()), shift, span.count);
      sum += part.sum;
      squares += part.squares;
    });
    return {sum / static_cast<double>(row.count), squares / static_cast<double>(row.count)};
  }

  // A second pass around the rough mean keeps a small spread accurate beside a large mean.
  [[nodiscard]] Affine statistics(const Frame& frame, Span row) const {
    const auto shift = static_cast<float>(kind_.centred ? means(frame, row, 0).first : 0);
    const auto [mean, square] = means(frame, row, shift);
    const double correction = kind_.centred ? mean : 0;
    const double variance = std::max(square - correction * correction, 0.0);
    return {.shift = shift,
            .correction = static_cast<float>(correction),
            .scale = static_cast<float>(1 / std::sqrt(variance + epsilon_)),
            .weight_offset = kind_.weight_offset};
  }

  const Simd& simd_;
  NormKind kind_;
  double epsilon_;
  Matrix x_;
  Matrix weight_;
  Matrix y_;
  Matrix bias_;
  Matrix residual_;
  Matrix sum_;
  Grid grid_;
};

}  // namespace

std::unique_ptr<Kernel> make_layer_norm(const Node& node) {
  const int32_t axis = resolve_axis(node.attrs().integer("axis"), node["x"].rank());
  return std::make_unique<Norm>(node, NormKind{true, axis, node.real("residual_scale"), 0});
}

std::unique_ptr<Kernel> make_rms_norm(const Node& node) {
  return std::make_unique<Norm>(node, NormKind{false, -1, 1, node.real("weight_offset")});
}

}  // namespace keel::host
