// Functions from arrays to arrays, element by element.

template <class Function>
HWY_INLINE void map(const float* x, float* y, int64_t count, Function function) {
  for_each_piece(count, [&](auto at) HWY_ATTR { at.put(function(at.get(x)), y); });
}

// For a function that takes bundles.
template <class Function>
HWY_FLATTEN void map_bundles(const float* x, float* y, int64_t count, Function function) {
  for_each_stretch(count, nullptr, [&](auto at) HWY_ATTR { at.put(function(at.get(x)), y); });
}

template <class Function>
HWY_FLATTEN void map(const float* a, const float* b, float* y, int64_t count, Function function) {
  for_each_stretch(count, nullptr, [&](auto at) HWY_ATTR { at.put(across(function, at.get(a), at.get(b)), y); });
}

void unary(Unary op, float beta, const float* x, float* y, int64_t count) {
  switch (op) {
    case Unary::neg:
      return map(x, y, count, [](V v) HWY_ATTR { return hn::Neg(v); });
    case Unary::abs:
      return map(x, y, count, [](V v) HWY_ATTR { return hn::AndNot(splat(-0.0F), v); });
    case Unary::exp:
      return map_bundles(x, y, count, [](const auto& v) HWY_ATTR { return exp_of(v); });
    case Unary::log:
      return map(x, y, count, [](V v) HWY_ATTR { return log_of(v); });
    case Unary::sqrt:
      return map(x, y, count, [](V v) HWY_ATTR { return hn::Sqrt(v); });
    case Unary::rsqrt:
      return map(x, y, count, [](V v) HWY_ATTR { return splat(1) / hn::Sqrt(v); });
    case Unary::sin:
      return sin_cos(x, y, nullptr, count);
    case Unary::cos:
      return sin_cos(x, nullptr, y, count);
    case Unary::tanh:
      return map_bundles(x, y, count, [](const auto& v) HWY_ATTR { return tanh_of(v); });
    case Unary::relu:
      return map(x, y, count, [](V v) HWY_ATTR { return hn::IfThenZeroElse(v < splat(0), v); });
    case Unary::sigmoid:
      return map_bundles(x, y, count, [](const auto& v) HWY_ATTR { return times_sigmoid(splat(1), v); });
    case Unary::silu:
      return map_bundles(x, y, count, [beta](const auto& v) HWY_ATTR {
        return times_sigmoid(v, across([beta](V u) HWY_ATTR { return u * splat(beta); }, v));
      });
    case Unary::gelu:
      return map_bundles(x, y, count, [](const auto& v) HWY_ATTR { return gelu_of(v); });
    case Unary::gelu_tanh:
      return map_bundles(x, y, count, [](const auto& v) HWY_ATTR { return gelu_tanh_of(v); });
    case Unary::leaky_relu:
      return map(x, y, count, [beta](V v) HWY_ATTR { return hn::IfThenElse(v < splat(0), v * splat(beta), v); });
    case Unary::elu:
      return map_bundles(x, y, count, [beta](const auto& v) HWY_ATTR { return elu_of(v, beta); });
    case Unary::softplus:
      return map(x, y, count, [beta](V v) HWY_ATTR { return softplus_of(v, beta); });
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

void binary(Binary op, const float* a, const float* b, float* y, int64_t count) {
  with_function(op, [&](auto function) HWY_ATTR { map(a, b, y, count, function); });
}

void binary_16(Binary op, keel_dtype dtype, const std::byte* a, const std::byte* b, std::byte* y, int64_t count) {
  const int64_t rest = count % kLanes;
  const int64_t end = 2 * (count - rest);
  with_function(op, [=](auto function) HWY_ATTR {
    if (dtype == KEEL_F16) {
      for (int64_t at = 0; at < end; at += 2 * kLanes) store_f16(function(load_f16(a + at), load_f16(b + at)), y + at);
      return;
    }
    for (int64_t at = 0; at < end; at += 2 * kLanes) store_bf16(function(load_bf16(a + at), load_bf16(b + at)), y + at);
  });
  if (rest == 0) return;
  float first[kLanes];
  float second[kLanes];
  widen(dtype, a + end, first, rest);
  widen(dtype, b + end, second, rest);
  binary(op, first, second, first, rest);
  narrow(dtype, first, y + end, rest);
}

// `terms` is a copy, which cannot alias `y` and so stays in registers.
template <bool kShifts, bool kWeighs>
HWY_FLATTEN void affine_with(const Affine terms, const float* x, float* y, int64_t count) {
  const auto scaled = [&](V v) HWY_ATTR {
    return (kShifts ? v - splat(terms.shift) - splat(terms.correction) : v) * splat(terms.scale);
  };
  const auto weighed = [&](V v, V weight) HWY_ATTR { return v * (weight + splat(terms.weight_offset)); };
  for_each_stretch(count, terms.ahead, [&](auto at) HWY_ATTR {
    auto value = across(scaled, at.get(x));
    if constexpr (kWeighs) value = across(weighed, value, at.get(terms.weight));
    if (terms.bias) value = across([](V v, V bias) HWY_ATTR { return v + bias; }, value, at.get(terms.bias));
    at.put(value, y);
  });
}

void affine(const Affine& terms, const float* x, float* y, int64_t count) {
  if (terms.shift != 0 || terms.correction != 0) {
    return terms.weight ? affine_with<true, true>(terms, x, y, count) : affine_with<true, false>(terms, x, y, count);
  }
  terms.weight ? affine_with<false, true>(terms, x, y, count) : affine_with<false, false>(terms, x, y, count);
}

void blend(const float* a, float a_scale, const float* b, float b_scale, float* y, int64_t count) {
  map(a, b, y, count, [=](V u, V v) HWY_ATTR { return hn::MulAdd(v, splat(b_scale), u * splat(a_scale)); });
}

template <bool kInterleaved, bool kWhole>
HWY_INLINE void rotate_piece(const Rotation& by, Piece<kWhole> at, const float* x, float* y) {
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
  } else {
    at.put(first, y);
    at.put(second, y + by.pairs);
  }
}

HWY_FLATTEN void rotate(const Rotation& given, const float* x, float* y, int64_t heads, int64_t size) {
  const Rotation by = given;
  for (int64_t first = 0; first < heads * size; first += size) {
    if (by.interleaved) {
      for_each_piece(by.pairs, [&](auto at) HWY_ATTR { rotate_piece<true>(by, at, x + first, y + first); });
    } else {
      for_each_piece(by.pairs, [&](auto at) HWY_ATTR { rotate_piece<false>(by, at, x + first, y + first); });
    }
  }
}
