// Functions from arrays to arrays, element by element.

template <class Function>
HWY_INLINE void map(const float* x, float* y, int64_t count, Function function) {
  for_each_piece(count, [&](auto at) HWY_ATTR { at.put(function(at.get(x)), y); });
}

template <class Function>
HWY_INLINE void map(const float* a, const float* b, float* y, int64_t count, Function function) {
  for_each_piece(count, [&](auto at) HWY_ATTR { at.put(function(at.get(a), at.get(b)), y); });
}

void unary(Unary op, float beta, const float* x, float* y, int64_t count) {
  switch (op) {
    case Unary::neg:
      return map(x, y, count, [](V v) HWY_ATTR { return hn::Neg(v); });
    case Unary::abs:
      return map(x, y, count, [](V v) HWY_ATTR { return hn::AndNot(splat(-0.0F), v); });
    case Unary::exp:
      return map(x, y, count, [](V v) HWY_ATTR { return exp_of(v); });
    case Unary::log:
      return map(x, y, count, [](V v) HWY_ATTR { return log_of(v); });
    case Unary::sqrt:
      return map(x, y, count, [](V v) HWY_ATTR { return hn::Sqrt(v); });
    case Unary::rsqrt:
      return map(x, y, count, [](V v) HWY_ATTR { return splat(1) / hn::Sqrt(v); });
    case Unary::sin:
      return sine_of<false>(x, y, count);
    case Unary::cos:
      return sine_of<true>(x, y, count);
    case Unary::tanh:
      return map(x, y, count, [](V v) HWY_ATTR { return tanh_of(v); });
    case Unary::relu:
      return map(x, y, count, [](V v) HWY_ATTR { return hn::IfThenZeroElse(v < splat(0), v); });
    case Unary::sigmoid:
      return map(x, y, count, [](V v) HWY_ATTR { return times_sigmoid(splat(1), v); });
    case Unary::silu:
      return map(x, y, count, [beta](V v) HWY_ATTR { return times_sigmoid(v, v * splat(beta)); });
    case Unary::gelu:
      return map(x, y, count, [](V v) HWY_ATTR { return gelu_of(v); });
    case Unary::gelu_tanh:
      return map(x, y, count, [](V v) HWY_ATTR { return gelu_tanh_of(v); });
  }
}

void binary(Binary op, const float* a, const float* b, float* y, int64_t count) {
  switch (op) {
    case Binary::add:
      return map(a, b, y, count, [](V u, V v) HWY_ATTR { return u + v; });
    case Binary::sub:
      return map(a, b, y, count, [](V u, V v) HWY_ATTR { return u - v; });
    case Binary::mul:
      return map(a, b, y, count, [](V u, V v) HWY_ATTR { return u * v; });
    case Binary::div:
      return map(a, b, y, count, [](V u, V v) HWY_ATTR { return u / v; });
    case Binary::min:
      return map(a, b, y, count, [](V u, V v) HWY_ATTR { return hn::IfThenElse(hn::Or(u < v, hn::IsNaN(u)), u, v); });
    case Binary::max:
      return map(a, b, y, count, [](V u, V v) HWY_ATTR { return hn::IfThenElse(hn::Or(u > v, hn::IsNaN(u)), u, v); });
  }
}

void affine(const Affine& given, const float* x, float* y, int64_t count) {
  const Affine terms = given;  // A copy cannot alias `y`, so it stays in registers.
  for_each_piece(count, [&](auto at) HWY_ATTR {
    V value = (at.get(x) - splat(terms.shift) - splat(terms.correction)) * splat(terms.scale);
    if (terms.weight) value = value * (at.get(terms.weight) + splat(terms.weight_offset));
    if (terms.bias) value = value + at.get(terms.bias);
    at.put(value, y);
  });
}

void blend(const float* a, float a_scale, const float* b, float b_scale, float* y, int64_t count) {
  map(a, b, y, count, [=](V u, V v) HWY_ATTR { return hn::MulAdd(v, splat(b_scale), u * splat(a_scale)); });
}

void rotate(const float* x, const float* cos, const float* sin, float* y, int64_t pairs, bool interleaved) {
  for_each_piece(pairs, [&](auto at) HWY_ATTR {
    HWY_ALIGN float both[2 * kLanes] = {};
    V a;
    V b;
    if (interleaved) {
      std::memcpy(both, x + 2 * at.first, 2 * at.count * sizeof(float));
      hn::LoadInterleaved2(kF, both, a, b);
    } else {
      a = at.get(x);
      b = at.get(x + pairs);
    }
    const V first = a * at.get(cos) - b * at.get(sin);
    const V second = b * at.get(cos) + a * at.get(sin);
    if (interleaved) {
      hn::StoreInterleaved2(first, second, kF, both);
      std::memcpy(y + 2 * at.first, both, 2 * at.count * sizeof(float));
    } else {
      at.put(first, y);
      at.put(second, y + pairs);
    }
  });
}
