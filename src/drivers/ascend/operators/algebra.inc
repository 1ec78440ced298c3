// Part of recipe.cpp: what algebra.h declares.
namespace keel::ascend::nn {
namespace {

// cubeMathType. The others let the Cube unit round f32 inputs to fewer bits.
constexpr int64_t kKeepType = 0;
constexpr double kLeastToOverflowF16 = 65520;

template <class Integer>
int64_t saturated(double value) {
  using Limits = std::numeric_limits<Integer>;
  if (std::isnan(value)) return 0;
  if (value >= static_cast<double>(Limits::max())) return Limits::max();
  return static_cast<int64_t>(std::max(value, static_cast<double>(Limits::min())));
}

// So that nothing depends on how aclnn converts a scalar that its tensor cannot hold.
Scalar held_by(keel_dtype dtype, Scalar scalar) {
  const double* const real = std::get_if<double>(&scalar);
  if (!real) return scalar;
  switch (dtype) {
    case KEEL_BOOL:
      return int64_t{*real != 0};
    case KEEL_I8:
      return saturated<int8_t>(*real);
    case KEEL_U8:
      return saturated<uint8_t>(*real);
    case KEEL_I32:
      return saturated<int32_t>(*real);
    case KEEL_I64:
      return saturated<int64_t>(*real);
    case KEEL_F64:
      return *real;
    default:
      const bool overflows = dtype == KEEL_F16 ? std::abs(*real) >= kLeastToOverflowF16 : std::isinf(float(*real));
      return overflows ? std::copysign(kInfinity, *real) : *real;
  }
}

Tensor binary(Call call, const Term& left, const Term& right, bool compares) {
  const Tensor a = left.beside(right);
  const Tensor b = right.beside(left);
  Tensor y = a.recipe().temporary(compares ? KEEL_BOOL : a.dtype(), broadcast_shapes(a.shape(), b.shape()));
  std::vector<Argument> alpha;
  if (call == Call::Add || call == Call::Sub) alpha.emplace_back(Scalar{int64_t{1}});
  a.recipe().map(call, {a, b}, alpha, y);
  return y;
}

// Calls with `x` as three axes. `settings` name the middle one.
Tensor along(Call call, const Tensor& x, int64_t axis, std::vector<Argument> settings, int64_t size) {
  const Tensor lines = x.around(axis);
  const Tensor y = x.recipe().temporary(x.dtype(), with_size(lines, 1, size));
  settings.insert(settings.begin(), lines.operand());
  settings.emplace_back(y.operand());
  const size_t result = settings.size() - 1;
  x.recipe().call(call, std::move(settings), result);
  return y.reshape(with_size(x, axis, size));
}

// aclnn copies all of a tensor that is not dense before it indexes it. Many are dense with their axes in this order.
Shape order_in_memory(const Tensor& x) {
  Shape axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  Shape sorted = axes;
  std::ranges::sort(sorted, {}, [&](int64_t axis) { return std::pair(-x.layout().strides[axis], axis); });
  return is_dense(x.permute(sorted).layout()) ? sorted : axes;
}

Shape inverse_of(const Shape& order) {
  Shape inverse(order.size());
  for (int64_t i = 0; i < std::ssize(order); ++i) inverse[order[i]] = i;
  return inverse;
}

}  // namespace

Tensor Term::beside(const Term& other) const {
  return tensor_ ? *tensor_ : full(other.tensor_->recipe(), other.tensor_->dtype(), {}, number_);
}

Shape broadcast_shapes(Shape a, Shape b) {
  if (a.size() < b.size()) std::swap(a, b);
  for (size_t back = 1; back <= b.size(); ++back) {
    if (a[a.size() - back] == 1) a[a.size() - back] = b[b.size() - back];
  }
  return a;
}

Shape with_size(const Tensor& x, int64_t axis, int64_t size) {
  Shape shape = x.shape();
  shape[resolve_axis(axis, x.rank())] = size;
  return shape;
}

Tensor full(Recipe& recipe, keel_dtype dtype, const Shape& shape, Scalar value) {
  Tensor y = recipe.temporary(dtype, shape);
  recipe.map(Call::InplaceFillScalar, {}, {held_by(dtype, value)}, y);
  return y;
}

bool holds(keel_dtype dtype, double number) { return held_by(dtype, number) == Scalar{static_cast<int64_t>(number)}; }

Tensor arange(Recipe& recipe, keel_dtype dtype, int64_t count, int64_t first, int64_t step) {
  Tensor y = recipe.temporary(dtype, {count});
  recipe.call(Call::Arange, {Scalar{first}, Scalar{first + count * step}, Scalar{step}, y.operand()}, 3);
  return y;
}

Tensor cast(const Tensor& x, keel_dtype dtype) {
  if (x.dtype() == dtype) return x;
  const Tensor source = x.dtype() == KEEL_BOOL ? x.dense() : x;  // aclnnCast takes no other bool.
  Tensor y = x.recipe().temporary(dtype, x.shape());
  x.recipe().map(Call::Cast, {source}, {int64_t{data_type_of(dtype)}}, y);
  return y;
}

Tensor wide(const Tensor& x) { return x ? cast(x, KEEL_F32) : x; }

Tensor apply(Call call, const Tensor& x, const std::vector<Argument>& settings) {
  Tensor y = x.recipe().temporary(call == Call::LogicalNot ? KEEL_BOOL : x.dtype(), x.shape());
  x.recipe().map(call, {x}, settings, y);
  return y;
}

Tensor apply(Call call, const Term& a, const Term& b) {
  constexpr std::array kGiveBool = {Call::EqTensor, Call::GtTensor, Call::LogicalAnd, Call::LogicalOr};
  return binary(call, a, b, std::ranges::count(kGiveBool, call) > 0);
}

Tensor operator+(const Term& a, const Term& b) { return apply(Call::Add, a, b); }
Tensor operator-(const Term& a, const Term& b) { return apply(Call::Sub, a, b); }
Tensor operator*(const Term& a, const Term& b) { return apply(Call::Mul, a, b); }
Tensor operator/(const Term& a, const Term& b) { return apply(Call::Div, a, b); }
// The reference allows aclnnLtTensor no strides in its second operand.
Tensor operator<(const Term& a, const Term& b) { return b > a; }
Tensor operator>(const Term& a, const Term& b) { return apply(Call::GtTensor, a, b); }
Tensor operator|(const Term& a, const Term& b) { return apply(Call::LogicalOr, a, b); }
Tensor equal(const Term& a, const Term& b) { return apply(Call::EqTensor, a, b); }
Tensor minimum(const Term& a, const Term& b) { return apply(Call::Minimum, a, b); }
Tensor maximum(const Term& a, const Term& b) { return apply(Call::Maximum, a, b); }

Tensor where(const Tensor& condition, const Term& a, const Term& b) {
  const Tensor yes = a.beside(b);
  const Tensor no = b.beside(a);
  const Shape shape = broadcast_shapes(condition.shape(), broadcast_shapes(yes.shape(), no.shape()));
  Tensor y = condition.recipe().temporary(yes.dtype(), shape);
  condition.recipe().map(Call::SWhere, {condition, yes, no}, {}, y);
  return y;
}

Tensor without_nan(const Tensor& x, const Term& instead) { return where(equal(x, x), x, instead); }

Tensor flip(const Tensor& x, int64_t axis) { return along(Call::Flip, x, axis, {Shape{1}}, x.size(axis)); }

Tensor sum(const Tensor& x, int64_t axis) {
  if (x.size(axis) == 0) return full(x.recipe(), x.dtype(), with_size(x, axis, 1), 0.0);
  return along(Call::ReduceSum, x, axis, {Shape{1}, int64_t{true}, int64_t{data_type_of(x.dtype())}}, 1);
}

Tensor largest(const Tensor& x, int64_t axis) {
  if (x.size(axis) == 0) return full(x.recipe(), x.dtype(), with_size(x, axis, 1), -kInfinity);
  return along(Call::Amax, x, axis, {Shape{1}, int64_t{true}}, 1);
}

Tensor smallest(const Tensor& x, int64_t axis) {
  if (x.size(axis) == 0) return full(x.recipe(), x.dtype(), with_size(x, axis, 1), kInfinity);
  return along(Call::Amin, x, axis, {Shape{1}, int64_t{true}}, 1);
}

// aclnnArgMax does not say which of equal elements it gives.
Tensor first_true(const Tensor& mask, int64_t axis) {
  const int64_t size = mask.size(axis);
  const Tensor places = arange(mask.recipe(), KEEL_I32, size).reshape({size, 1});
  return smallest(where(mask.around(axis), places, size), 1).reshape(with_size(mask, axis, 1));
}

Tensor running_sum(const Tensor& x, int64_t axis) {
  return along(Call::Cumsum, x, axis, {int64_t{1}, int64_t{data_type_of(x.dtype())}}, x.size(axis));
}

Tensor softmax(const Tensor& x, int64_t axis, bool log) {
  return along(log ? Call::LogSoftmax : Call::Softmax, x, axis, {int64_t{1}}, x.size(axis));
}

Sorted sort(const Tensor& x, int64_t axis, bool descending) {
  Tensor lines = (x.dtype() == KEEL_BF16 ? wide(x) : x).around(axis);  // aclnnSort takes only some shapes of it.
  // For any axis but the last, it transposes its input and both results.
  if (lines.size(2) == 1) lines = lines.pick(2, 0);
  const Tensor values = x.recipe().temporary(lines.dtype(), lines.shape());
  const Tensor places = x.recipe().temporary(KEEL_I64, lines.shape());
  const int64_t stable = 1;
  x.recipe().call(Call::Sort,
                  {lines.operand(), stable, int64_t{1}, int64_t{descending}, values.operand(), places.operand()}, 4);
  return {values.reshape(x.shape()), places.reshape(x.shape())};
}

Tensor count_below(const Tensor& ascending, const Tensor& values, bool or_equal) {
  if (ascending.count() == 0) return full(values.recipe(), KEEL_I32, values.shape(), 0.0);
  Tensor y = values.recipe().temporary(KEEL_I32, values.shape());
  const int64_t as_i32 = 1;
  values.recipe().call(Call::SearchSorted,
                       {ascending.operand(), values.operand(), as_i32, int64_t{or_equal}, Operand{}, y.operand()}, 5);
  return y;
}

Tensor take(const Tensor& x, int32_t axis, const Tensor& index) {
  const Shape order = order_in_memory(x);
  const Shape back = inverse_of(order);
  const Tensor source = x.permute(order);
  const Tensor list = index.dense();
  const Tensor y = x.recipe().temporary(x.dtype(), with_size(source, back[axis], index.count()));
  x.recipe().call(Call::IndexSelect, {source.operand(), back[axis], list.operand(), y.operand()}, 3);
  return y.permute(back);
}

void put(const Tensor& x, int32_t axis, const Tensor& index, const Tensor& slices) {
  if (slices.count() == 0) return;
  const Shape order = order_in_memory(x);
  const int64_t place = inverse_of(order)[axis];
  Tensor target = x.permute(order);
  Tensor source = cast(slices, x.dtype()).permute(order);
  Tensor list = index;
  int64_t along = place;
  if (place > 0 && is_dense(target.layout())) {
    // For any axis but the first, aclnn transposes all of the target and back. So the axes before join the index.
    const Tensor lines = target.around(place);
    const int64_t outer = lines.size(0);
    if (outer > 1) {
      list = (arange(x.recipe(), KEEL_I64, outer, 0, lines.size(1)).reshape({outer, 1}) + cast(index, KEEL_I64))
                 .reshape({outer * index.count()});
    }
    target = lines.reshape({outer * lines.size(1), lines.size(2)});
    source = source.reshape({list.count(), lines.size(2)});
    along = 0;
  }
  x.recipe().call(Call::InplaceIndexCopy, {target.operand(), along, list.operand(), source.operand()}, 0);
}

Tensor add_at(const Tensor& x, int32_t axis, const Tensor& index, const Tensor& slices) {
  if (slices.count() == 0) return x;
  const Tensor terms = slices.dense();
  Tensor y = x.recipe().temporary(x.dtype(), x.shape());
  x.recipe().call(Call::IndexAdd,
                  {x.operand(), int64_t{axis}, index.operand(), terms.operand(), Scalar{int64_t{1}}, y.operand()}, 5);
  return y;
}

Tensor take_in_rows(const Tensor& x, const Tensor& index) {
  Tensor y = x.recipe().temporary(x.dtype(), index.shape());
  x.recipe().call(Call::Gather, {x.operand(), int64_t{1}, index.operand(), y.operand()}, 3);
  return y;
}

Tensor matmul(const Tensor& a, const Tensor& b) {
  const Shape shape = with_size(a, -1, b.size(-1));
  if (a.size(-1) == 0) return full(a.recipe(), a.dtype(), shape, 0.0);
  Tensor y = a.recipe().temporary(a.dtype(), shape);
  a.recipe().call(Call::Matmul, {a.operand(), b.operand(), y.operand(), kKeepType}, 2);
  return y;
}

}  // namespace keel::ascend::nn
