// elementwise, activation and fill.

struct NamedCall {
  std::string_view name;
  Call call;
};

constexpr NamedCall kFunctions[] = {
    {"neg", Call::Neg},   {"abs", Call::Abs},        {"exp", Call::Exp},   {"log", Call::Log},
    {"sqrt", Call::Sqrt}, {"rsqrt", Call::Rsqrt},    {"sin", Call::Sin},   {"cos", Call::Cos},
    {"tanh", Call::Tanh}, {"not", Call::LogicalNot}, {"relu", Call::Relu}, {"sigmoid", Call::Sigmoid},
};
constexpr NamedCall kFunctionsOfTwo[] = {
    {"add", Call::Add},
    {"sub", Call::Sub},
    {"mul", Call::Mul},
    {"div", Call::Div},
    {"min", Call::Minimum},
    {"max", Call::Maximum},
    {"pow", Call::PowTensorTensor},
    {"equal", Call::EqTensor},
    {"less", Call::GtTensor},
    {"greater", Call::GtTensor},
    {"and", Call::LogicalAnd},
    {"or", Call::LogicalOr},
};

const Call* find_call(std::span<const NamedCall> calls, std::string_view name) {
  const auto found = std::ranges::find(calls, name, &NamedCall::name);
  return found == calls.end() ? nullptr : &found->call;
}

// Keel takes any byte but 0 for true, and aclnn does not say what it makes of one above 1.
Tensor as_truth(const Tensor& x) { return x && x.dtype() == KEEL_BOOL ? x.reinterpret(KEEL_U8) > 0 : x; }

Tensor saturating_cast(const Tensor& x, keel_dtype dtype) {
  const int bits = static_cast<int>(8 * dtype_size(dtype)) - (dtype == KEEL_U8 ? 0 : 1);
  const double past = std::ldexp(1.0, bits);
  const Tensor real = x.dtype() == KEEL_F64 ? x : wide(x);
  const double last =
      x.dtype() == KEEL_F64 ? std::nextafter(past, 0.0) : std::nextafter(static_cast<float>(past), 0.0F);
  const Tensor held = minimum(maximum(without_nan(real, 0.0), dtype == KEEL_U8 ? 0.0 : -past), last);
  return where(real > last, kInfinity, cast(held, dtype));
}

Tensor converted(const Tensor& x, keel_dtype dtype) {
  if (x.dtype() == dtype && dtype != KEEL_BOOL) return x;
  if (x.dtype() == KEEL_BOOL) return cast(as_truth(x), dtype);
  if (!is_in(kIntegers, dtype)) return cast(x, dtype);
  if (!is_in(kIntegers, x.dtype())) return saturating_cast(x, dtype);
  // The low bytes come first, and are the wrapped value.
  return dtype_size(dtype) <= dtype_size(x.dtype()) ? x.reinterpret(dtype) : cast(x, dtype);
}

Tensor function_of_two(Node& node, Call call, const Tensor& a) {
  if (call == Call::PowTensorTensor && is_in(kIntegers, a.dtype())) {
    fail(KEEL_UNSUPPORTED, "aclnnPowTensorTensor does not promise Keel's wrapping and negative powers of integers");
  }
  const auto of = [&](const Term& x, const Term& y) {
    return node.attrs.text("op") == "less" ? x < y : apply(call, x, y);
  };
  if (const Tensor b = node.input("b")) return of(a, as_truth(b));
  const double scalar = node.attrs.real("scalar");
  if (is_in(kFloats, a.dtype())) return of(wide(a), scalar);
  if (holds(a.dtype(), scalar)) return of(a, scalar);
  const Tensor y = of(cast(a, KEEL_I64), scalar);
  return y.dtype() == KEEL_BOOL ? y : converted(y, a.dtype());
}

void write_elementwise(Node& node) {
  const std::string_view op = node.attrs.text("op");
  if (op == "cast") return node.store("y", converted(node.input("a"), node.port("y").dtype()));
  const Tensor a = as_truth(node.input("a"));
  if (op == "where") {
    const Tensor c = node.input("c");
    const Tensor b = node.input("b");
    return node.store("y", b ? where(a, b, c) : where(a, node.attrs.real("scalar"), c));
  }
  if (op == "neg" && a.dtype() == KEEL_U8) return node.store("y", 0 - a);
  const Call* const call = find_call(kFunctions, op);
  node.store("y", call ? apply(*call, a) : function_of_two(node, *find_call(kFunctionsOfTwo, op), a));
}

// With t = tanh(x/2), e^x − 1 is 2t/(1 − t), which keeps its digits near 0.
Tensor elu(const Tensor& x, double depth) {
  const Tensor t = apply(Call::Tanh, x * 0.5);
  return where(x < 0.0, t / (1.0 - t) * (2 * depth), x);
}

// For a small e, ln(1 + e) is e·ln(u)/(u − 1), where u is 1 + e as it was rounded.
Tensor softplus(const Tensor& x, double slope) {
  const Tensor z = x * slope;
  const Tensor small = apply(Call::Exp, 0.0 - apply(Call::Abs, z));
  const Tensor u = small + 1.0;
  const Tensor logarithm = where(equal(u, 1.0), small, apply(Call::Log, u) / (u - 1.0) * small);
  return where(z < 0.0, 0.0, x) + logarithm / slope;
}

Tensor activated(const Tensor& x, const AttrView& attrs) {
  constexpr double kQuickGeluSlope = 1.702;
  const std::string_view kind = attrs.text("kind");
  const double beta = attrs.real("beta");
  if (kind == "leaky_relu") return where(x < 0.0, wide(x) * attrs.real("negative_slope"), wide(x));
  if (kind == "elu") return elu(wide(x), beta);
  if (kind == "softplus") return softplus(wide(x), beta);
  if (const Call* const call = find_call(kFunctions, kind)) return apply(*call, x);
  if (kind.starts_with("gelu")) return apply(Call::GeluV2, x, {int64_t{kind == "gelu_tanh"}});
  return apply(Call::Swish, x, {Scalar{kind == "silu" ? beta : kQuickGeluSlope}});
}

void write_activation(Node& node) {
  Tensor x = node.input("x");
  Tensor up = node.input("up");
  if (node.attrs.integer("gated")) {
    const int32_t axis = resolve_axis(node.attrs.integer("axis"), x.rank());
    up = x.slice(axis, x.size(axis) / 2, x.size(axis));
    x = x.slice(axis, 0, x.size(axis) / 2);
  }
  Tensor y = activated(up ? wide(x) : x, node.attrs);
  node.store("y", up ? y * wide(up) : std::move(y));
}

void write_fill(Node& node) {
  const double value = node.attrs.real("value");
  if (const Tensor mask = node.input("mask")) return node.store("y", where(as_truth(mask), value, node.input("x")));
  const Tensor y = node.port("y");
  const bool in_place = is_dense(y.layout()) && y.is_describable();
  node.store("y", full(node.recipe, y.dtype(), in_place ? y.shape() : Shape{}, value));
}
