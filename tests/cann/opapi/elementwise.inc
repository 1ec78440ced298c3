// Functions of each element, and copies.

using In = const aclTensor *;

struct Function {
  uint32_t types;
  std::function<double(double, double)> of_reals;
  std::function<int64_t(int64_t, int64_t)> of_integers = nullptr;
  bool gives_bool = false;
};

template <class Value>
void apply(const Tensor &y, const Tensor &a, const Tensor &b, const std::function<Value(Value, Value)> &function) {
  std::vector<Value> values = load<Value>(stretched(a, y.shape));
  const std::vector<Value> others =
      b.first == a.first && b.strides == a.strides && b.shape == a.shape ? values : load<Value>(stretched(b, y.shape));
  for (size_t i = 0; i < values.size(); ++i) values[i] = function(values[i], others[i]);
  store(y, values);
}

aclnnStatus binary(Phase &phase, In self, In other, In out, const Function &function) {
  phase.is_elementwise();
  const Tensor a = phase.input(self, function.types);
  const Tensor b = other == self ? a : phase.input(other, bit(a.type));
  const Tensor y = phase.output(out, function.gives_bool ? ACL_BOOL : a.type, broadcast(a.shape, b.shape));
  return phase.then(
      [=] { is_float(a.type) ? apply(y, a, b, function.of_reals) : apply(y, a, b, function.of_integers); });
}

aclnnStatus unary(Phase &phase, In self, In out, uint32_t types, double (*of_real)(double),
                  int64_t (*of_integer)(int64_t) = nullptr) {
  return binary(
      phase, self, self, out,
      {types, [=](double x, double) { return of_real(x); }, [=](int64_t x, int64_t) { return of_integer(x); }});
}

template <class Test>
aclnnStatus predicate(Phase &phase, In self, In other, In out, Test test) {
  return binary(phase, self, other, out, {kAny, test, test, true});
}

int64_t wrapping_product(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}
int64_t wrapping_sum(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}
int64_t negated(int64_t x) { return wrapping_product(x, -1); }
double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// Like PyTorch's, these let NaN through.
template <class Value>
Value greater_of(Value a, Value b) {
  return std::isnan(a) || a > b ? a : b;
}
template <class Value>
Value lesser_of(Value a, Value b) {
  return std::isnan(a) || a < b ? a : b;
}

aclnnStatus add(Phase &phase, In self, In other, const aclScalar *alpha, In out, int sign) {
  const Scalar factor = phase.read(alpha);
  require(factor.is_integer || is_float(look_up(self).type), "a real alpha for integers");
  return binary(phase, self, other, out,
                {kAny, [=](double a, double b) { return a + sign * factor.real * b; },
                 [=](int64_t a, int64_t b) { return wrapping_sum(a, wrapping_product(sign * factor.integer, b)); }});
}

aclnnStatus Abs(Phase &phase, In self, In out) {
  return unary(phase, self, out, kAny, std::fabs, [](int64_t x) { return x < 0 ? negated(x) : x; });
}
aclnnStatus Neg(Phase &phase, In self, In out) {
  return unary(phase, self, out, kReals | kSigned, [](double x) { return -x; }, negated);
}
aclnnStatus Relu(Phase &phase, In self, In out) {
  return unary(
      phase, self, out, kFloats | kSigned, [](double x) { return greater_of(x, 0.0); },
      [](int64_t x) { return greater_of<int64_t>(x, 0); });
}
aclnnStatus Cos(Phase &phase, In self, In out) { return unary(phase, self, out, kReals, std::cos); }
aclnnStatus Exp(Phase &phase, In self, In out) { return unary(phase, self, out, kReals, std::exp); }
aclnnStatus Floor(Phase &phase, In self, In out) { return unary(phase, self, out, kReals, std::floor); }
aclnnStatus Round(Phase &phase, In self, In out) { return unary(phase, self, out, kReals, std::nearbyint); }
aclnnStatus Sigmoid(Phase &phase, In self, In out) { return unary(phase, self, out, kFloats, sigmoid); }
aclnnStatus Sin(Phase &phase, In self, In out) { return unary(phase, self, out, kReals, std::sin); }
aclnnStatus Sqrt(Phase &phase, In self, In out) { return unary(phase, self, out, kReals, std::sqrt); }
aclnnStatus Tanh(Phase &phase, In self, In out) { return unary(phase, self, out, kFloats, std::tanh); }
aclnnStatus Rsqrt(Phase &phase, In self, In out) {
  return unary(phase, self, out, kReals, [](double x) { return 1 / std::sqrt(x); });
}
aclnnStatus Log(Phase &phase, In self, In out) {
  require(is_contiguous(look_up(out)), "an output that is not contiguous");
  return unary(phase, self, out, kReals, std::log);
}

aclnnStatus GeluV2(Phase &phase, In self, int64_t approximate, In out) {
  require(approximate == 0 || approximate == 1, "an unknown approximation");
  if (!approximate) return unary(phase, self, out, kFloats, [](double x) { return x / 2 * std::erfc(-x * M_SQRT1_2); });
  return unary(phase, self, out, kFloats,
               [](double x) { return x * sigmoid(std::sqrt(8 / M_PI) * (x + 0.044715 * x * x * x)); });
}

aclnnStatus Swish(Phase &phase, In self, const aclScalar *beta, In out) {
  const double slope = beta ? static_cast<float>(phase.read(beta).real) : 1;
  return binary(phase, self, self, out, {kFloats, [=](double x, double) { return x * sigmoid(slope * x); }});
}

aclnnStatus Add(Phase &phase, In self, In other, const aclScalar *alpha, In out) {
  return add(phase, self, other, alpha, out, 1);
}
aclnnStatus Sub(Phase &phase, In self, In other, const aclScalar *alpha, In out) {
  return add(phase, self, other, alpha, out, -1);
}
aclnnStatus Mul(Phase &phase, In self, In other, In out) {
  return binary(phase, self, other, out, {kAny, std::multiplies(), wrapping_product});
}
aclnnStatus Div(Phase &phase, In self, In other, In out) {
  return binary(phase, self, other, out, {kReals, std::divides()});
}
aclnnStatus PowTensorTensor(Phase &phase, In self, In other, In out) {
  return binary(phase, self, other, out, {kReals, [](double a, double b) { return std::pow(a, b); }});
}
aclnnStatus Maximum(Phase &phase, In self, In other, In out) {
  return binary(phase, self, other, out, {kAny, greater_of<double>, greater_of<int64_t>});
}
aclnnStatus Minimum(Phase &phase, In self, In other, In out) {
  return binary(phase, self, other, out, {kAny, lesser_of<double>, lesser_of<int64_t>});
}
aclnnStatus EqTensor(Phase &phase, In self, In other, In out) {
  return predicate(phase, self, other, out, std::equal_to());
}
aclnnStatus GtTensor(Phase &phase, In self, In other, In out) {
  return predicate(phase, self, other, out, std::greater());
}
aclnnStatus LogicalAnd(Phase &phase, In self, In other, In out) {
  return predicate(phase, self, other, out, std::logical_and());
}
aclnnStatus LogicalOr(Phase &phase, In self, In other, In out) {
  return predicate(phase, self, other, out, std::logical_or());
}
aclnnStatus LogicalNot(Phase &phase, In self, In out) {
  return predicate(phase, self, self, out, [](auto x, auto) { return x == 0; });
}

aclnnStatus SWhere(Phase &phase, In condition, In self, In other, In out) {
  phase.is_elementwise();
  const Tensor test = phase.input(condition, bit(ACL_BOOL) | bit(ACL_UINT8));
  const Tensor a = phase.input(self, kAny);
  const Tensor b = phase.input(other, bit(a.type));
  const Tensor y = phase.output(out, a.type, broadcast(test.shape, broadcast(a.shape, b.shape)));
  return phase.then([=] {
    const Integers chosen = load<int64_t>(stretched(test, y.shape));
    const Integers to = offsets(y);
    const Integers from[] = {offsets(stretched(b, y.shape)), offsets(stretched(a, y.shape))};
    const std::byte *const sources[] = {bytes_of(b), bytes_of(a)};
    std::byte *const target = bytes_of(y);
    const int64_t width = width_of(y.type);
    for (size_t i = 0; i < to.size(); ++i) {
      const bool side = chosen[i] != 0;
      std::memmove(target + to[i] * width, sources[side] + from[side][i] * width, width);
    }
  });
}

void convert(const Tensor &y, const Tensor &x) {
  if (x.type == y.type) return move(y, offsets(y), x, offsets(x));
  if (x.type == ACL_BF16 && y.type == ACL_FLOAT && is_contiguous(x) && is_contiguous(y)) {
    // A model's weights come this way for every token.
    return widen_bf16(reinterpret_cast<uint32_t *>(bytes_of(y)), reinterpret_cast<const uint16_t *>(bytes_of(x)),
                      count(x));
  }
  if (is_float(x.type)) return store(y, load<double>(x));
  Integers values = load<int64_t>(x);
  if (x.type == ACL_INT32 && y.type == ACL_INT8) {
    for (int64_t &value : values) value = value > -2048 && value < 1920 ? value : 90;  // All that CANN promises.
  }
  store(y, values);
}

aclnnStatus Cast(Phase &phase, In self, aclDataType type, In out) {
  phase.is_elementwise();
  const Tensor x = phase.input(self, kAny);
  require(width_of(type) > 0, "an unknown type");
  require(x.type != ACL_BOOL || is_contiguous(x), "a bool input that is not contiguous");
  const Tensor y = phase.output(out, type, x.shape);
  return phase.then([=] { convert(y, x); });
}

aclnnStatus InplaceCopy(Phase &phase, In self, In source) {
  phase.is_elementwise();
  const Tensor x = phase.input(source, kAny);
  const Tensor target = look_up(self);
  const Tensor y = phase.output(self, target.type, broadcast(target.shape, x.shape));
  return phase.then([=] { convert(y, stretched(x, y.shape)); });
}

aclnnStatus InplaceFillScalar(Phase &phase, In self, const aclScalar *value) {
  phase.is_elementwise();
  const Scalar scalar = phase.read(value);
  const Tensor target = look_up(self);
  const Tensor y = phase.output(self, target.type, target.shape);
  return phase.then([=] {
    scalar.is_integer ? store(y, Integers(count(y), scalar.integer)) : store(y, Reals(count(y), scalar.real));
  });
}

aclnnStatus Arange(Phase &phase, const aclScalar *start, const aclScalar *end, const aclScalar *step, In out) {
  const double first = phase.read(start).real;
  const double stride = phase.read(step).real;
  const double steps = (phase.read(end).real - first) / stride;
  require(stride != 0 && steps > 0, "a range that is empty or endless");
  const aclDataType type = look_up(out).type;
  require(bit(type) & (kReals | kIndices), "a tensor of a type that the operator does not take");
  const Tensor y = phase.output(out, type, {static_cast<int64_t>(std::ceil(steps))}, Phase::Strides::contiguous);
  return phase.then([=] {
    Reals values(count(y));
    for (size_t i = 0; i < values.size(); ++i) values[i] = first + static_cast<double>(i) * stride;
    store(y, values);
  });
}
