// Functions from arrays to arrays, element by element.

// For a function that takes bundles.
template <class Function>
HWY_FLATTEN void map_bundles(const float* x, const float* factor, Sink<float> y, int64_t count, Function function) {
  const auto value = [&](auto at) HWY_ATTR {
    const auto plain = function(at.get(x));
    return factor ? across([](V u, V v) HWY_ATTR { return u * v; }, plain, at.get(factor)) : plain;
  };
  produce(y, count, nullptr, value, x, factor);
}

template <class Function>
HWY_FLATTEN void map(const float* a, const float* b, Sink<float> y, int64_t count, Function function) {
  produce(y, count, nullptr, [&](auto at) HWY_ATTR { return across(function, at.get(a), at.get(b)); }, a, b);
}

template <Wave kWave>
HWY_INLINE void map_wave(const float* x, Sink<float> y, int64_t count) {
  if constexpr (kReducesInF32) {
    map_bundles(x, nullptr, y, count,
                [](const auto& all) HWY_ATTR { return across([](V v) HWY_ATTR { return wave_of<kWave>(v); }, all); });
  } else {
    wide_sin_cos(x, kWave == Wave::sin ? y.at : nullptr, kWave == Wave::cos ? y.at : nullptr, count);
  }
}

void gated(Unary op, float beta, const float* x, const float* factor, Sink<float> y, int64_t count) {
  const auto by_bundles = [&](auto function) HWY_ATTR { map_bundles(x, factor, y, count, function); };
  const auto by_vectors = [&](auto function) HWY_ATTR {
    by_bundles([function](const auto& v) HWY_ATTR { return across(function, v); });
  };
  switch (op) {
    case Unary::neg:
      return by_vectors([](V v) HWY_ATTR { return hn::Neg(v); });
    case Unary::abs:
      return by_vectors([](V v) HWY_ATTR { return hn::AndNot(splat(-0.0F), v); });
    case Unary::exp:
      return by_bundles([](const auto& v) HWY_ATTR { return exp_of(v); });
    case Unary::log:
      return by_bundles([](const auto& v) HWY_ATTR { return log_of(v); });
    case Unary::sqrt:
      return by_vectors([](V v) HWY_ATTR { return hn::Sqrt(v); });
    case Unary::rsqrt:
      return by_vectors([](V v) HWY_ATTR { return splat(1) / hn::Sqrt(v); });
    case Unary::sin:
      return map_wave<Wave::sin>(x, y, count);
    case Unary::cos:
      return map_wave<Wave::cos>(x, y, count);
    case Unary::tanh:
      return by_bundles([](const auto& v) HWY_ATTR { return tanh_of(v); });
    case Unary::relu:
      return by_vectors([](V v) HWY_ATTR { return hn::IfThenZeroElse(v < splat(0), v); });
    case Unary::sigmoid:
      return by_bundles([](const auto& v) HWY_ATTR { return times_sigmoid(splat(1), v); });
    case Unary::silu:
      return by_bundles([beta](const auto& v) HWY_ATTR {
        return times_sigmoid(v, across([beta](V u) HWY_ATTR { return u * splat(beta); }, v));
      });
    case Unary::gelu:
      return by_bundles([](const auto& v) HWY_ATTR { return gelu_of(v); });
    case Unary::gelu_tanh:
      return by_bundles([](const auto& v) HWY_ATTR { return gelu_tanh_of(v); });
    case Unary::leaky_relu:
      return by_vectors([beta](V v) HWY_ATTR { return hn::IfThenElse(v < splat(0), v * splat(beta), v); });
    case Unary::elu:
      return by_bundles([beta](const auto& v) HWY_ATTR { return elu_of(v, beta); });
    case Unary::softplus:
      return by_vectors([beta](V v) HWY_ATTR { return softplus_of(v, beta); });
  }
}

// Calls `body` with the function of two vectors that `op` names.
template <class Body>
HWY_INLINE void with_function(Binary op, Body body) {
  switch (op) {
    case Binary::add:
      return body([](V u, V v) HWY_ATTR { return u + v; });
    case Binary::sub:
      return body([](V u, V v) HWY_ATTR { return u - v; });
    case Binary::mul:
      return body([](V u, V v) HWY_ATTR { return u * v; });
    case Binary::div:
      return body([](V u, V v) HWY_ATTR { return u / v; });
    case Binary::min:
      return body([](V u, V v) HWY_ATTR { return hn::IfThenElse(hn::Or(u < v, hn::IsNaN(u)), u, v); });
    case Binary::max:
      return body([](V u, V v) HWY_ATTR { return hn::IfThenElse(hn::Or(u > v, hn::IsNaN(u)), u, v); });
  }
}

void binary(Binary op, const float* a, const float* b, Sink<float> y, int64_t count) {
  with_function(op, [&](auto function) HWY_ATTR { map(a, b, y, count, function); });
}

template <V (*kLoad)(const std::byte*), void (*kStore)(V, std::byte*), class Function>
HWY_FLATTEN void map_halves(const std::byte* a, const std::byte* b, Sink<std::byte> y, int64_t count,
                            Function function) {
  produce_halves<kStore>(
      y, count, [=](auto at) HWY_ATTR { return function(get_halves<kLoad>(a, at), get_halves<kLoad>(b, at)); },
      [=](int64_t i) HWY_ATTR {
        fetch_ahead<kLineBytes>(a + 2 * i);
        fetch_ahead<kLineBytes>(b + 2 * i);
      });
}

void binary_16(Binary op, keel_dtype dtype, const std::byte* a, const std::byte* b, Sink<std::byte> y, int64_t count) {
  with_function(op, [=](auto function) HWY_ATTR {
    dtype == KEEL_F16 ? map_halves<load_f16, store_f16>(a, b, y, count, function)
                      : map_halves<load_bf16, store_bf16>(a, b, y, count, function);
  });
}

// `terms` is a copy, which cannot alias the result and so stays in registers.
template <bool kShifts, bool kWeighs>
HWY_INLINE auto affine_of(const Affine terms, const float* x) {
  return [terms, x](auto at) HWY_ATTR {
    const auto scaled = [&](V v) HWY_ATTR {
      return (kShifts ? v - splat(terms.shift) - splat(terms.correction) : v) * splat(terms.scale);
    };
    const auto weighed = [&](V v, V weight) HWY_ATTR { return v * (weight + splat(terms.weight_offset)); };
    auto value = across(scaled, at.get(x));
    if constexpr (kWeighs) value = across(weighed, value, at.get(terms.weight));
    if (terms.bias) value = across([](V v, V bias) HWY_ATTR { return v + bias; }, value, at.get(terms.bias));
    return value;
  };
}

template <bool kShifts, bool kWeighs>
HWY_FLATTEN void affine_with(const Affine& terms, const float* x, Sink<float> y, int64_t count) {
  produce(y, count, terms.ahead, affine_of<kShifts, kWeighs>(terms, x));
}

// Calls `body<kShifts, kWeighs>()`.
template <class Body>
HWY_INLINE void with_form(const Affine& terms, Body body) {
  if (terms.shift != 0 || terms.correction != 0) {
    return terms.weight ? body.template operator()<true, true>() : body.template operator()<true, false>();
  }
  terms.weight ? body.template operator()<false, true>() : body.template operator()<false, false>();
}

void affine(const Affine& terms, const float* x, Sink<float> y, int64_t count) {
  with_form(terms, [&]<bool kShifts, bool kWeighs>() HWY_ATTR { affine_with<kShifts, kWeighs>(terms, x, y, count); });
}

HWY_FLATTEN void affine_to_16(const Affine& terms, const float* x, keel_dtype dtype, Sink<std::byte> y, int64_t count) {
  const auto fetch = [ahead = terms.ahead](int64_t i) HWY_ATTR {
    if (ahead) fetch_ahead<kLineBytes>(ahead, 2 * i);
  };
  with_form(terms, [&]<bool kShifts, bool kWeighs>() HWY_ATTR {
    const auto value = affine_of<kShifts, kWeighs>(terms, x);
    dtype == KEEL_F16 ? produce_halves<store_f16>(y, count, value, fetch)
                      : produce_halves<store_bf16>(y, count, value, fetch);
  });
}

void blend(const float* a, float a_scale, const float* b, float b_scale, Sink<float> y, int64_t count) {
  map(a, b, y, count, [=](V u, V v) HWY_ATTR { return hn::MulAdd(v, splat(b_scale), u * splat(a_scale)); });
}

template <bool kInterleaved, bool kWhole>
HWY_INLINE void rotate_piece(const Rotation& by, Piece<kWhole> at, const float* x, float* y, bool streams) {
  HWY_ALIGN float both[2 * kLanes] = {};
  V a;
  V b;
  if constexpr (kInterleaved) {
    if constexpr (!kWhole) std::memcpy(both, x + 2 * at.first, 2 * at.count * sizeof(float));
    hn::LoadInterleaved2(kF, kWhole ? x + 2 * at.first : both, a, b);
  } else {
    a = at.get(x);
    b = at.get(x + by.pairs);
  }
  const V cos = at.get(by.cos);
  const V sin = at.get(by.sin);
  const V first = a * cos - b * sin;
  const V second = b * cos + a * sin;
  if constexpr (kInterleaved) {
    hn::StoreInterleaved2(first, second, kF, kWhole ? y + 2 * at.first : both);
    if constexpr (!kWhole) std::memcpy(y + 2 * at.first, both, 2 * at.count * sizeof(float));
  } else if (kWhole && streams) {
    hn::Stream(first, kF, y + at.first);
    hn::Stream(second, kF, y + by.pairs + at.first);
  } else {
    at.put(first, y);
    at.put(second, y + by.pairs);
  }
}

HWY_FLATTEN void rotate(const Rotation& given, const float* x, Sink<float> y, int64_t heads, int64_t size) {
  constexpr int64_t kLineFloats = kLineBytes / sizeof(float);
  const Rotation by = given;
  const bool streams =
      y.reach == Reach::streamed && !by.interleaved && 2 * by.pairs == size && by.pairs % kLineFloats == 0;
  for (int64_t first = 0; first < heads * size; first += size) {
    for (int64_t line = first; y.reach != Reach::near && line < first + 2 * by.pairs; line += kLineFloats) {
      fetch_ahead<kLineBytes>(x + line);
      if (!streams) fetch_ahead<kLineBytes>(y.at + line);
    }
    if (by.interleaved) {
      for_each_piece(by.pairs, [&](auto at) HWY_ATTR { rotate_piece<true>(by, at, x + first, y.at + first, false); });
    } else {
      for_each_piece(by.pairs,
                     [&](auto at) HWY_ATTR { rotate_piece<false>(by, at, x + first, y.at + first, streams); });
    }
  }
}
