// Reading and writing the elements of a tensor on the device. Arithmetic is in double or in int64_t, rounded once.

using Reals = std::vector<double>;
using Integers = std::vector<int64_t>;

int64_t product(const Sizes &sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
}
int64_t count(const Tensor &x) { return product(x.shape); }
int64_t rank(const Tensor &x) { return std::ssize(x.shape); }

bool is_float(aclDataType type) {
  return type == ACL_FLOAT || type == ACL_FLOAT16 || type == ACL_BF16 || type == ACL_DOUBLE;
}

bool is_contiguous(const Tensor &x) {
  for (int64_t axis = rank(x) - 1, stride = 1; axis >= 0; stride *= x.shape[axis--]) {
    if (x.shape[axis] != 1 && x.strides[axis] != stride) return false;
  }
  return true;
}

// Each element's distance from the first, in row-major order.
Integers offsets(const Sizes &shape, const Sizes &strides) {
  Integers all(product(shape));
  if (all.empty()) return all;
  for (int64_t axis = std::ssize(shape) - 1, done = 1; axis >= 0; done *= shape[axis--]) {
    for (int64_t i = done; i < done * shape[axis]; ++i) all[i] = all[i - done] + strides[axis];
  }
  return all;
}
Integers offsets(const Tensor &x) { return offsets(x.shape, x.strides); }

// Each element's index on one axis.
Integers coordinates(const Sizes &shape, int64_t axis) {
  Sizes strides(shape.size());
  strides[axis] = 1;
  return offsets(shape, strides);
}

std::byte *bytes_of(const Tensor &x) {
  int64_t last = 0;
  for (int64_t axis = 0; axis < rank(x); ++axis) last += (x.shape[axis] - 1) * x.strides[axis];
  return count(x) ? reach(x.first, (last + 1) * width_of(x.type)) : nullptr;
}

Tensor stretched(Tensor x, const Sizes &shape) {
  for (int64_t axis = 0; axis < rank(x); ++axis) x.strides[axis] *= x.shape[axis] != 1;
  x.strides.insert(x.strides.begin(), shape.size() - x.shape.size(), 0);
  x.shape = shape;
  return x;
}

Tensor with_last(Tensor x, int64_t axis) {
  std::rotate(x.shape.begin() + axis, x.shape.begin() + axis + 1, x.shape.end());
  std::rotate(x.strides.begin() + axis, x.strides.begin() + axis + 1, x.strides.end());
  return x;
}

template <class Stored, class Value>
void load_as(const Tensor &x, std::vector<Value> &values) {
  const auto *const elements = reinterpret_cast<const Stored *>(bytes_of(x));
  const Integers places = offsets(x);
  // NOLINTNEXTLINE(bugprone-signed-char-misuse): these are numbers.
  for (size_t i = 0; i < places.size(); ++i) values[i] = static_cast<Value>(elements[places[i]]);
}

template <class Value>
std::vector<Value> load(const Tensor &x) {
  std::vector<Value> values(count(x));
  switch (x.type) {
    case ACL_FLOAT:
      load_as<float>(x, values);
      break;
    case ACL_DOUBLE:
      load_as<double>(x, values);
      break;
    case ACL_INT8:
      load_as<int8_t>(x, values);
      break;
    case ACL_INT32:
      load_as<int32_t>(x, values);
      break;
    case ACL_INT64:
      load_as<int64_t>(x, values);
      break;
    case ACL_UINT8:
    case ACL_BOOL:
      load_as<uint8_t>(x, values);
      break;
    default:
      load_as<uint16_t>(x, values);
      for (Value &value : values)
        value = static_cast<Value>(decode_16(static_cast<uint16_t>(value), x.type == ACL_BF16 ? 7 : 10));
  }
  return values;
}

template <class Stored, class Value, class Convert>
void store_as(const Tensor &y, const std::vector<Value> &values, Convert convert) {
  auto *const elements = reinterpret_cast<Stored *>(bytes_of(y));
  const Integers places = offsets(y);
  for (size_t i = 0; i < places.size(); ++i) elements[places[i]] = static_cast<Stored>(convert(values[i]));
}

// Integers wrap. A float that an integer type cannot hold gives nonsense, since CANN promises nothing for it.
template <class Stored, class Value>
void store_integers(const Tensor &y, const std::vector<Value> &values) {
  store_as<Stored>(y, values, [](Value value) {
    if constexpr (std::is_floating_point_v<Value>) {
      const double whole = std::isnan(value) ? 0 : std::trunc(value);
      using Limits = std::numeric_limits<Stored>;
      return whole >= static_cast<double>(Limits::min()) && whole < std::ldexp(1.0, Limits::digits) ? whole : 90;
    } else {
      return value;
    }
  });
}

double with_sticky_bit(double value) { return value; }
// Narrower floats round from this just as they would from the integer itself.
double with_sticky_bit(int64_t value) {
  constexpr int64_t kLow = (1 << 12) - 1;
  const bool is_exact = value >= -(int64_t{1} << 53) && value <= int64_t{1} << 53;
  return static_cast<double>(is_exact || !(value & kLow) ? value : (value & ~kLow) | (kLow + 1) / 2);
}

template <class Value>
void store(const Tensor &y, const std::vector<Value> &values) {
  switch (y.type) {
    case ACL_FLOAT:
      return store_as<float>(y, values, std::identity());
    case ACL_DOUBLE:
      return store_as<double>(y, values, std::identity());
    case ACL_INT8:
      return store_integers<int8_t>(y, values);
    case ACL_UINT8:
      return store_integers<uint8_t>(y, values);
    case ACL_INT32:
      return store_integers<int32_t>(y, values);
    case ACL_INT64:
      return store_integers<int64_t>(y, values);
    case ACL_BOOL:
      return store_as<uint8_t>(y, values, [](Value value) { return value != 0; });
    default:
      const int fraction = y.type == ACL_BF16 ? 7 : 10;
      return store_as<uint16_t>(y, values, [=](Value value) { return encode_16(with_sticky_bit(value), fraction); });
  }
}

// Copies bytes, from the elements at `from` to those at `to`.
void move(const Tensor &target, const Integers &to, const Tensor &source, const Integers &from) {
  const int64_t width = width_of(source.type);
  std::byte *const written = bytes_of(target);
  const std::byte *const read = bytes_of(source);
  for (size_t i = 0; i < to.size(); ++i) std::memmove(written + to[i] * width, read + from[i] * width, width);
}
