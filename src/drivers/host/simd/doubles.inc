// Functions of f32 arrays that need f64 on the way. The few arguments that they do not cover go to the C library.

using Doubles = hn::ScalableTag<double>;
using W = hn::Vec<Doubles>;
constexpr Doubles kD;
constexpr hn::RebindToUnsigned<Doubles> kDoubleBits;
constexpr hn::Rebind<float, Doubles> kNarrow;
constexpr int64_t kWideLanes = HWY_LANES(double);
constexpr double kRounder = 0x1.8p52;  // Adding it rounds to a whole number, which is left in the low bits.

HWY_INLINE W wide(double value) { return hn::Set(kD, value); }

HWY_INLINE W load_wide(const float* from, int64_t count) {
  if (HWY_LIKELY(count == kWideLanes)) return hn::PromoteTo(kD, hn::LoadU(kNarrow, from));
  HWY_ALIGN double lanes[kWideLanes];
  for (int64_t i = 0; i < kWideLanes; ++i) lanes[i] = from[std::min(i, count - 1)];
  return hn::Load(kD, lanes);
}

// Lanes that are not `covered` get `exactly(lane)`, which may read what `to` holds.
template <class Exactly>
HWY_INLINE void store_narrow(W values, hn::Mask<Doubles> covered, float* to, int64_t count, Exactly exactly) {
  if (HWY_LIKELY(count == kWideLanes && hn::AllTrue(kD, covered))) {
    return hn::StoreU(hn::DemoteTo(kNarrow, values), kNarrow, to);
  }
  HWY_ALIGN double lanes[kWideLanes];
  hn::Store(hn::IfThenElse(covered, values, wide(NAN)), kD, lanes);
  for (int64_t i = 0; i < count; ++i) to[i] = std::isnan(lanes[i]) ? exactly(i) : static_cast<float>(lanes[i]);
}

template <class... Higher>
HWY_INLINE W wide_polynomial([[maybe_unused]] W x, double constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return wide(constant);
  } else {
    return hn::MulAdd(wide_polynomial(x, higher...), x, wide(constant));
  }
}

template <int kPlaces>
HWY_INLINE W shifted_up(W value) {
  return hn::BitCast(kD, hn::ShiftLeft<kPlaces>(hn::BitCast(kDoubleBits, value)));
}

// Far-off positions give angles of millions of radians, which f32 cannot reduce. Either result may be null.
HWY_NOINLINE void wide_sin_cos(const float* x, float* sin, float* cos, int64_t count) {
  constexpr double kLargest = 1e8;  // Below it, the product with the leading bits of π/2 is exact.
  for (int64_t first = 0; first < count; first += kWideLanes) {
    const int64_t n = std::min(kWideLanes, count - first);
    const W angle = load_wide(x + first, n);
    const auto covered = hn::Abs(angle) < wide(kLargest);
    const W rounded = hn::MulAdd(angle, wide(0.6366197723675814), wide(kRounder));
    const W quarters = rounded - wide(kRounder);
    const W rest = angle - quarters * wide(6.283185303211212 / 4) - quarters * wide(3.968374318722162e-9 / 4);
    const W square = rest * rest;
    const W s = rest * wide_polynomial(square, 1, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880);
    const W c = wide_polynomial(square, 1, -1.0 / 2, 1.0 / 24, -1.0 / 720, 1.0 / 40320, -1.0 / 3628800);
    // An odd quarter swaps the two, and the second bit of the quarter is the sine's sign.
    const auto swaps = hn::RebindMask(kD, hn::TestBit(hn::BitCast(kDoubleBits, rounded), hn::Set(kDoubleBits, 1)));
    const auto with_sign = [](W value, W quarter)
                               HWY_ATTR { return hn::Xor(value, hn::And(shifted_up<62>(quarter), wide(-0.0))); };
    if (sin) {
      store_narrow(with_sign(hn::IfThenElse(swaps, c, s), rounded), covered, sin + first, n,
                   [&](int64_t i) { return std::sin(x[first + i]); });
    }
    if (cos) {
      store_narrow(with_sign(hn::IfThenElse(swaps, s, c), rounded + wide(1)), covered, cos + first, n,
                   [&](int64_t i) { return std::cos(x[first + i]); });
    }
  }
}

// With x = m·2^e and m near 1, ln x = e·ln 2 + 2·atanh((m − 1)/(m + 1)). For positive, finite x.
HWY_INLINE W wide_log(W x) {
  const auto raised = hn::BitCast(kDoubleBits, x * wide(std::numbers::sqrt2));
  const auto biased = hn::ShiftRight<52>(raised);
  const W exponent = hn::Or(hn::BitCast(kD, biased), wide(kRounder)) - wide(kRounder + 1023);
  const W unit = hn::BitCast(kD, hn::ShiftLeft<52>(biased));
  const W s = (x - unit) / (x + unit);
  return hn::MulAdd(s, wide_polynomial(s * s, 2, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11),
                    exponent * wide(std::numbers::ln2));
}

// Right to the precision of f32, and over its range.
HWY_INLINE W wide_exp(W x) {
  const W bounded = hn::Min(hn::Max(x, wide(-200)), wide(200));
  const W rounded = hn::MulAdd(bounded, wide(std::numbers::log2e), wide(kRounder + 1023));
  const W r = hn::NegMulAdd(rounded - wide(kRounder + 1023), wide(std::numbers::ln2), bounded);
  return shifted_up<52>(rounded) *
         wide_polynomial(r, 1, 1, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040, 1.0 / 40320);
}

// In two loops, whose chains are short enough for the core to overlap.
void power(const float* a, const float* b, float* y, int64_t count) {
  constexpr int64_t kBlock = 64;
  for (int64_t start = 0; start < count; start += kBlock) {
    const int64_t end = std::min(count, start + kBlock);
    HWY_ALIGN double logarithms[kBlock];
    for (int64_t first = start; first < end; first += kWideLanes) {
      hn::Store(wide_log(hn::Abs(load_wide(a + first, std::min(kWideLanes, end - first)))), kD,
                logarithms + (first - start));
    }
    for (int64_t first = start; first < end; first += kWideLanes) {
      const int64_t n = std::min(kWideLanes, end - first);
      const W base = load_wide(a + first, n);
      const W exponent = load_wide(b + first, n);
      const W rounded = exponent + wide(kRounder);
      const auto has_sign = hn::Or(base > wide(0), hn::And(base < wide(0), rounded - wide(kRounder) == exponent));
      const auto is_bounded = hn::And(hn::Abs(base) < wide(kInfinity), hn::Abs(exponent) < wide(0x1p50));
      const W size = wide_exp(exponent * hn::Load(kD, logarithms + (first - start)));
      const auto fits = size < wide(std::numeric_limits<float>::max());  // Highway's portable code never gives ∞.
      store_narrow(hn::Or(size, hn::And(base, shifted_up<63>(rounded))), hn::And(hn::And(has_sign, is_bounded), fits),
                   y + first, n, [&](int64_t i) { return std::pow(a[first + i], b[first + i]); });
    }
  }
}
