// Between f32 and integer codes.

// Calls `body(piece, scale, zero)` for all elements.
template <class Body>
HWY_INLINE void for_each_coded_piece(const Coding& coding, int64_t count, Body body) {
  if (coding.run == 1) {
    return for_each_piece(count, [&](auto at) HWY_ATTR {
      body(at, at.get(coding.scales, 1), coding.zeros ? at.get(coding.zeros) : splat(0));
    });
  }
  for (int64_t first = 0, run = 0; first < count; first += coding.run, ++run) {
    const V scale = splat(coding.scales[run]);
    const V zero = splat(coding.zeros ? coding.zeros[run] : 0);
    for_each_piece(std::min(coding.run, count - first), [&](auto at) HWY_ATTR {
      at.first += first;
      body(at, scale, zero);
    });
  }
}

void quantize(const Coding& coding, const float* x, int8_t* q, int64_t count) {
  const V top = splat(static_cast<float>((1 << (coding.bits - 1)) - 1));
  const V bottom = splat(-1) - top;
  for_each_coded_piece(coding, count, [&]<bool kWhole>(Piece<kWhole> at, V scale, V zero) HWY_ATTR {
    // A quotient too large for `whole` to be exact saturates anyway.
    const V codes = clamped(whole(zero_if_nan(at.get(x) / scale)) + zero, bottom, top);
    if constexpr (kWhole) return store_codes(codes, q + at.first);
    int8_t rest[kLanes];
    store_codes(codes, rest);
    std::memcpy(q + at.first, rest, at.count);
  });
}

void dequantize(const Coding& coding, const int8_t* q, float* y, int64_t count) {
  for_each_coded_piece(coding, count, [&]<bool kWhole>(Piece<kWhole> at, V scale, V zero) HWY_ATTR {
    int8_t rest[kLanes] = {};
    if constexpr (!kWhole) std::memcpy(rest, q + at.first, at.count);
    at.put((load_codes(kWhole ? q + at.first : rest) - zero) * scale, y);
  });
}

void bounds(const float* x, int64_t count, int64_t runs, Bounds* result) {
  constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
  for (int64_t run = 0; run < runs; ++run, x += count) {
    V low = splat(0);
    V high = splat(0);
    auto has_nan = hn::IsNaN(low);
    for_each_piece(count, [&](auto at) HWY_ATTR {
      const V value = at.get(x);
      low = hn::Min(value, low);
      high = hn::Max(value, high);
      has_nan = hn::Or(has_nan, hn::IsNaN(value));
    });
    result[run] = hn::AllFalse(kF, has_nan)
                      ? Bounds{hn::GetLane(hn::MinOfLanes(kF, low)), hn::GetLane(hn::MaxOfLanes(kF, high))}
                      : Bounds{kNaN, kNaN};
  }
}

// Where the search tries the peak: so far past the lowest code, or past the highest. Those at 0 are the usual scales.
constexpr int64_t kTrials = 32;
constexpr int64_t kLowTrials = 24;
constexpr float kOvershoots[kTrials] = {0,     -0.1F, 0.1F,  -0.2F, 0.2F,  -0.3F, 0.3F,  -0.4F, 0.4F,  -0.5F, 0.5F,
                                        -0.6F, 0.6F,  -0.7F, 0.7F,  -0.8F, 0.8F,  -0.9F, 0.9F,  -1.0F, 1.0F,  -1.2F,
                                        -1.4F, -1.6F, 0,     -0.2F, 0.2F,  -0.4F, 0.4F,  -0.6F, 0.6F,  0.8F};

// How many vectors of trials go through the elements together, to hide each other's latency.
constexpr int64_t kTrialVectors = 2;

// Each lane tries one way to round, and then fits the scale to those codes by least squares. With u = x/peak, a trial
// has the codes q = target·u − miss, and needs only Σmiss² and Σmiss·u: the other sums follow from those and Σu².
float best_scale(const float* x, int64_t count, float peak, int32_t bits) {
  const auto top = static_cast<float>((1 << (bits - 1)) - 1);
  // With 8 bits, clipping the peak never pays, and the gain is in finding a grid that happens to fit.
  const float spread = bits == 8 ? 2 : 1;
  const V per_peak = splat(1 / peak);
  V squares = splat(0);
  for_each_piece(count, [&](auto at) HWY_ATTR {
    const V u = at.get(x) * per_peak;
    squares = hn::MulAdd(u, u, squares);
  });
  const V energy = hn::SumOfLanes(kF, squares);

  float errors[kTrials];
  float scales[kTrials];
  V least = splat(kInfinity);
  for (int64_t first = 0; first < kTrials; first += kTrialVectors * kLanes) {
    V targets[kTrialVectors];
    V gains[kTrialVectors];
    V misses[kTrialVectors];
    V leans[kTrialVectors];
#pragma GCC unroll 2
    for (int64_t v = 0, at = first; v < kTrialVectors; ++v, at += kLanes) {
      const V past = load(kOvershoots + at) * splat(spread);
      const auto is_low = hn::Iota(kF, static_cast<float>(at)) < splat(kLowTrials);
      targets[v] = hn::IfThenElse(is_low, splat(-top - 1) - past, splat(top) + past);
      gains[v] = targets[v] * per_peak;
      misses[v] = leans[v] = splat(0);
    }
    for (int64_t i = 0; i < count; ++i) {
      const V value = splat(x[i]);
#pragma GCC unroll 2
      for (int64_t v = 0; v < kTrialVectors; ++v) {
        const V shifted = hn::MulAdd(value, gains[v], splat(kFloatShift));
        const V code = clamped(shifted, splat(kFloatShift - top - 1), splat(kFloatShift + top)) - splat(kFloatShift);
        const V miss = hn::MulSub(value, gains[v], code);
        misses[v] = hn::MulAdd(miss, miss, misses[v]);
        leans[v] = hn::MulAdd(miss, value, leans[v]);
      }
    }
#pragma GCC unroll 2
    for (int64_t v = 0, at = first; v < kTrialVectors; ++v, at += kLanes) {
      const V lean = leans[v] * per_peak;
      const V overlap = targets[v] * energy - lean;                                // Σq·u
      const V per_codes = splat(1) / (targets[v] * (overlap - lean) + misses[v]);  // 1/Σq²
      const V error = (energy * misses[v] - lean * lean) * per_codes;
      least = hn::Min(least, error);
      hn::StoreU(error, kF, errors + at);
      hn::StoreU(overlap * per_codes, kF, scales + at);
    }
  }
  // Trials that differ only in sign or reach may give the same codes. Rounding must not choose among those.
  least = hn::MinOfLanes(kF, least);
  least = hn::MulAdd(hn::Abs(least), splat(0x1p-13F), least);
  uint64_t are_least = 0;
  for (int64_t first = 0; first < kTrials; first += kLanes) {
    uint8_t lanes[8] = {};
    hn::StoreMaskBits(kF, load(errors + first) <= least, lanes);
    are_least |= uint64_t{lanes[0] + 256U * lanes[1]} << first;
  }
  return scales[std::countr_zero(are_least)] * peak;
}

// Each lane holds four bytes. Both functions take the order of those to be little-endian.
void pack_nibbles(const int8_t* from, std::byte* to, int64_t pairs) {
  int64_t i = 0;
  for (; i + kLanes * 2 <= pairs; i += kLanes * 2) {
    const Bits codes = hn::LoadU(kI, reinterpret_cast<const int32_t*>(from + 2 * i)) & bits(0x0F0F'0F0F);
    const Bits bytes = (codes | shift_down<4>(codes)) & bits(0x00FF'00FF);
    store_halves((bytes | shift_down<8>(bytes)) & bits(0xFFFF), to + i);
  }
  for (; i < pairs; ++i) to[i] = static_cast<std::byte>((from[2 * i] & 15) | (from[2 * i + 1] & 15) << 4);
}

void unpack_nibbles(const std::byte* from, int8_t* to, int64_t pairs) {
  int64_t i = 0;
  for (; i + kLanes * 2 <= pairs; i += kLanes * 2) {
    const Bits halves = load_halves(from + i);
    const Bits bytes = (halves | hn::ShiftLeft<8>(halves)) & bits(0x00FF'00FF);
    const Bits codes = (bytes | hn::ShiftLeft<4>(bytes)) & bits(0x0F0F'0F0F);
    // 0x78 + (code ^ 8) is the code's value + 0x80, and carries into no other byte.
    const Bits extended = ((codes ^ bits(0x0808'0808)) + bits(0x7878'7878)) ^ bits(0x8080'8080);
    hn::StoreU(extended, kI, reinterpret_cast<int32_t*>(to + 2 * i));
  }
  for (; i < pairs; ++i) {
    const auto byte = std::to_integer<int32_t>(from[i]) ^ 0x88;
    to[2 * i] = static_cast<int8_t>((byte & 15) - 8);
    to[2 * i + 1] = static_cast<int8_t>((byte >> 4) - 8);
  }
}
