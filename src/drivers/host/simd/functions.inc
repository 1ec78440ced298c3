// Functions of one vector, right for every input. Highway's own are only defined on part of the line.

template <class... Higher>
HWY_INLINE V polynomial([[maybe_unused]] V x, float constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(constant);
  } else {
    return hn::MulAdd(polynomial(x, higher...), x, splat(constant));
  }
}

// Gives e^r, where x = power·ln 2 + r.
HWY_INLINE V exp_fraction(V x, Bits& power) {
  const V magic = splat(0x1.8p23F);  // Adding it rounds to a whole number, which is left in the low bits.
  const V rounded = hn::MulAdd(x, splat(1.44269504F), magic);
  const V n = rounded - magic;
  power = bits_of(rounded) - bits_of(magic);
  const V r = hn::MulAdd(n, splat(2.12194440e-4F), hn::MulAdd(n, splat(-0.693359375F), x));
  return polynomial(r, 1.0F, 1.0F, 0.49999994F, 0.16666521F, 4.1668389e-2F, 8.3687100e-3F, 1.3814613e-3F);
}

HWY_INLINE V two_to_the(Bits power) { return hn::BitCast(kF, hn::ShiftLeft<23>(power + bits(127))); }

// For x at most 0. Results that would be subnormal are 0.
HWY_INLINE V exp_of_negative(V x) {
  Bits power;
  const V fraction = exp_fraction(x, power);
  return hn::IfThenZeroElse(x < splat(-87.3F), fraction * two_to_the(power));
}

HWY_INLINE V exp_of(V x) {
  Bits power;
  const V bounded = hn::IfThenElse(x < splat(-105), splat(-105), hn::IfThenElse(x > splat(89), splat(89), x));
  const V fraction = exp_fraction(bounded, power);
  const Bits half = hn::ShiftRight<1>(power);  // Two steps reach the subnormals and infinity.
  return fraction * two_to_the(half) * two_to_the(power - half);
}

HWY_INLINE V log_of(V x) {
  const auto ordinary = hn::And(x > splat(0), x < splat(kInfinity));
  const V special = hn::IfThenElse(x == splat(0), splat(-kInfinity), hn::IfThenElse(x < splat(0), splat(NAN), x));
  return hn::IfThenElse(ordinary, hn::Log(kF, hn::IfThenElse(ordinary, x, splat(1))), special);
}

HWY_INLINE V tanh_of(V x) {
  const auto nan = hn::IsNaN(x);
  return hn::IfThenElse(nan, x, hn::Tanh(kF, hn::IfThenZeroElse(nan, x)));
}

// factor·σ(z), from e^−|z| so that nothing overflows.
HWY_INLINE V times_sigmoid(V factor, V z) {
  const V small = exp_of_negative(hn::Neg(hn::Abs(z)));
  return hn::IfThenElse(z < splat(0), factor * small, factor) / (splat(1) + small);
}

// x·Φ(x). The tail comes from a Chebyshev fit to erfc, whose relative error is below 1.2e-7.
HWY_INLINE V gelu_of(V x) {
  const V z = hn::Abs(x) * splat(0.70710678F);
  const V t = splat(1) / hn::MulAdd(z, splat(0.5F), splat(1));
  const V fit = polynomial(t, -1.26551223F, 1.00002368F, 0.37409196F, 0.09678418F, -0.18628806F, 0.27886807F,
                           -1.13520398F, 1.48851587F, -0.82215223F, 0.17087277F);
  const V tail = splat(0.5F) * t * exp_of_negative(hn::NegMulAdd(x * splat(0.5F), x, fit));
  return x * hn::IfThenElse(x < splat(0), tail, splat(1) - tail);
}

// ½(1 + tanh u) is σ(2u).
HWY_INLINE V gelu_tanh_of(V x) {
  return times_sigmoid(x, x * hn::MulAdd(x * x, splat(1.59576912F * 0.044715F), splat(1.59576912F)));
}

// In f64: far-off positions give angles of millions of radians, which f32 cannot reduce.
template <bool kCosine>
void sine_of(const float* x, float* y, int64_t count) {
  const hn::ScalableTag<double> wide;
  constexpr int64_t kWideLanes = HWY_LANES(double);
  constexpr float kLargest = 1e8F;  // Below it, the first product below is exact.
  for (int64_t first = 0; first < count; first += kWideLanes) {
    const int64_t n = std::min(kWideLanes, count - first);
    HWY_ALIGN double lanes[kWideLanes] = {};
    for (int64_t i = 0; i < n; ++i) lanes[i] = std::abs(x[first + i]) < kLargest ? x[first + i] : 0;
    const auto angle = hn::Load(wide, lanes);
    const auto turns = hn::Round(angle * hn::Set(wide, 0.15915494309189535));
    const auto rest = angle - turns * hn::Set(wide, 6.283185303211212) - turns * hn::Set(wide, 3.968374318722162e-9);
    hn::Store(kCosine ? hn::Cos(wide, rest) : hn::Sin(wide, rest), wide, lanes);
    for (int64_t i = 0; i < n; ++i) {
      const float given = x[first + i];
      const bool reduced = std::abs(given) < kLargest && given != 0;
      y[first + i] = reduced ? static_cast<float>(lanes[i]) : (kCosine ? std::cos(given) : std::sin(given));
    }
  }
}
