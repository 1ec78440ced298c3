// The functions of the operator `activation`. activation.h gives `kind` and `beta` for a node.
#include "exponential.cl"

enum {
  KIND_RELU,
  KIND_SIGMOID,
  KIND_TANH,
  KIND_LOG,
  KIND_SILU,
  KIND_GELU,
  KIND_GELU_TANH,
  KIND_LEAKY_RELU,
  KIND_ELU,
  KIND_SOFTPLUS
};

// x·Φ(x). The polynomial is a minimax fit to ln Φ(−|x|) that keeps Φ within 3e-8, and falls for ever beyond its range.
DEVICE float gelu_of(float x) {
  const float size = fabs(x);
  float fit = fma(fma(fma(-8.4137469e-7f, size, 1.4192311e-5f), size, -6.9709313e-5f), size, -2.2873432e-4f);
  fit = fma(fma(fma(fit, size, 5.0557968e-3f), size, -3.6486641e-2f), size, -0.31827000f);
  const float tail = exp_of_negative(fma(fma(fit, size, -0.79788846f), size, -0.69314712f));
  return x * (x < 0.0f ? tail : 1.0f - tail);
}

// ln(1 + e^z) is max(z, 0) + 2 atanh(s), where s = e^−|z|/(2 + e^−|z|) is at most ⅓. The polynomial is its series.
DEVICE float softplus_of(float x, float slope) {
  const float z = x * slope, small = exp_of_negative(-fabs(z));
  const float ratio = small / (2.0f + small), square = ratio * ratio;
  float series = fma(fma(fma(1.0f / 13, square, 1.0f / 11), square, 1.0f / 9), square, 1.0f / 7);
  series = fma(fma(fma(series, square, 1.0f / 5), square, 1.0f / 3), square, 1.0f);
  return (z < 0.0f ? 0.0f : x) + (ratio + ratio) * series / slope;
}

DEVICE float activate(int kind, float x, float beta) {
  if (kind == KIND_RELU) return x < 0.0f ? 0.0f : x;
  if (kind == KIND_TANH) return tanh_of(x);
  if (kind == KIND_LOG) return log(x);
  if (kind == KIND_GELU) return gelu_of(x);
  if (kind == KIND_LEAKY_RELU) return x < 0.0f ? x * beta : x;
  if (kind == KIND_ELU) return x < 0.0f ? exp_less_one(x) * beta : x;
  if (kind == KIND_SOFTPLUS) return softplus_of(x, beta);
  // The rest are factor·σ(z), from e^−|z| so that nothing overflows. ½(1 + tanh u) is σ(2u).
  float z = x;
  if (kind == KIND_SILU) z = x * beta;
  if (kind == KIND_GELU_TANH) z = x * fma(x * x, 1.59576912f * 0.044715f, 1.59576912f);
  const float factor = kind == KIND_SIGMOID ? 1.0f : x;
  const float small = exp_of_negative(-fabs(z));
  return (z < 0.0f ? factor * small : factor) / (1.0f + small);
}
