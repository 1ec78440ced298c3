#include <cmath>

#include "drivers/host/kernels/rows/casts.h"
#include "drivers/host/kernels/rows/rows.h"

namespace keel::host {
namespace {

enum class Family : uint8_t { cast, where, floats, integers };
enum class Test : uint8_t { equal, less, greater, both, either, is_zero };
enum class Integer : uint8_t { neg, abs, add, sub, mul, min, max, pow };

constexpr std::pair<std::string_view, Unary> kUnary[] = {
    {"neg", Unary::neg},     {"abs", Unary::abs}, {"exp", Unary::exp}, {"log", Unary::log},   {"sqrt", Unary::sqrt},
    {"rsqrt", Unary::rsqrt}, {"sin", Unary::sin}, {"cos", Unary::cos}, {"tanh", Unary::tanh},
};
constexpr std::pair<std::string_view, Binary> kBinary[] = {
    {"add", Binary::add}, {"sub", Binary::sub}, {"mul", Binary::mul},
    {"div", Binary::div}, {"min", Binary::min}, {"max", Binary::max},
};
constexpr std::pair<std::string_view, Test> kTests[] = {
    {"equal", Test::equal}, {"less", Test::less}, {"greater", Test::greater},
    {"and", Test::both},    {"or", Test::either}, {"not", Test::is_zero},
};
constexpr std::pair<std::string_view, Integer> kInteger[] = {
    {"neg", Integer::neg}, {"abs", Integer::abs}, {"add", Integer::add}, {"sub", Integer::sub},
    {"mul", Integer::mul}, {"min", Integer::min}, {"max", Integer::max}, {"pow", Integer::pow},
};

template <class T>
void apply(Test test, const T* a, const T* b, uint8_t* y, int64_t count) {
  const auto each = [&](auto holds) { std::transform(a, a + count, b, y, holds); };
  if (test == Test::equal) return each([](T u, T v) { return u == v; });
  if (test == Test::less) return each([](T u, T v) { return u < v; });
  if (test == Test::greater) return each([](T u, T v) { return u > v; });
  if (test == Test::both) return each([](T u, T v) { return u != 0 && v != 0; });
  if (test == Test::either) return each([](T u, T v) { return u != 0 || v != 0; });
  each([](T u, T /*v*/) { return u == 0; });
}

uint64_t power(int64_t base, int64_t exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? (exponent % 2 == 0 ? 1 : base) : 0;
  uint64_t result = 1;
  for (auto square = static_cast<uint64_t>(base); exponent > 0; exponent /= 2, square *= square) {
    if (exponent % 2 != 0) result *= square;
  }
  return result;
}

// Unsigned arithmetic wraps, and a narrower type's result is the low bits.
void apply(Integer op, const int64_t* a, const int64_t* b, int64_t* y, int64_t count) {
  const auto each = [&](auto function) { std::transform(a, a + count, b, y, function); };
  if (op == Integer::neg) return each([](uint64_t u, uint64_t /*v*/) { return 0 - u; });
  if (op == Integer::abs) return each([](uint64_t u, uint64_t /*v*/) { return u > INT64_MAX ? 0 - u : u; });
  if (op == Integer::add) return each([](uint64_t u, uint64_t v) { return u + v; });
  if (op == Integer::sub) return each([](uint64_t u, uint64_t v) { return u - v; });
  if (op == Integer::mul) return each([](uint64_t u, uint64_t v) { return u * v; });
  if (op == Integer::min) return each([](int64_t u, int64_t v) { return std::min(u, v); });
  if (op == Integer::max) return each([](int64_t u, int64_t v) { return std::max(u, v); });
  each(power);
}

class Elementwise final : public Kernel {
 public:
  explicit Elementwise(const Node& node) : simd_(node.simd()), y_(node.matrix("y", 0)) {
    const Operand y = node["y"];
    const auto operand = [&](const char* port) { return Matrix(simd_, node[port].stretched(dims(y.layout.type)), 0); };
    a_ = operand("a");
    b_ = operand("b");
    c_ = operand("c");

    const std::string_view op = node.attrs().text("op");
    const bool floats = is_in(kFloats, a_.dtype());
    unary_ = look_up(kUnary, op);
    binary_ = look_up(kBinary, op);
    test_ = look_up(kTests, op);
    integer_ = look_up(kInteger, op).value_or(Integer::add);
    keel_dtype scalar_type = floats ? KEEL_F32 : KEEL_I64;
    if (op == "cast") {
      family_ = Family::cast;
    } else if (op == "where") {
      family_ = Family::where;
      scalar_type = y_.dtype();
    } else {
      family_ = floats ? Family::floats : Family::integers;
    }
    if (!b_ && op != "cast") scalar_ = repeated(simd_, node.attrs().real("scalar"), scalar_type, y_.columns());
    grid_ = Grid(1, y_.columns(), binary_ || op == "cast" ? Grid::kCheap : Grid::kCostly);
  }

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t phase) const override { return grid_.tiles(phase); }

  void run(const Frame& frame, Tile tile) const override {
    grid_.for_each_chunk(tile.index, [&](Span span) {
      if (family_ == Family::cast) return convert(frame, span);
      if (family_ == Family::where) return choose(frame, span);
      family_ == Family::floats ? on_floats(frame, span) : on_integers(frame, span);
    });
  }

 private:
  using Bytes = Chunk<std::byte[8]>;

  void convert(const Frame& frame, Span span) const {
    if (a_.dtype() == y_.dtype() || (is_in(kFloats, a_.dtype()) && is_in(kFloats, y_.dtype()))) {
      return copy_span(frame, a_, span, y_, 0);
    }
    Bytes from;
    Bytes to;
    cast(simd_, a_.dtype(), a_.read_bytes(frame, span, from.data()), y_.dtype(), to.data(), span.count);
    y_.write_bytes(frame, span, to.data());
  }

  void choose(const Frame& frame, Span span) const {
    Chunk<uint8_t> mask;
    Bytes if_true;
    Bytes if_false;
    select(dtype_size(y_.dtype()), a_.read_bytes(frame, span, mask.data()),
           b_ ? b_.read_bytes(frame, span, if_true.data()) : scalar_.data(),
           c_.read_bytes(frame, span, if_false.data()), if_false.data(), span.count);
    y_.write_bytes(frame, span, if_false.data());
  }

  template <class T>
  void write_test(const Frame& frame, Span span, Test test, const T* a, const T* b) const {
    Chunk<uint8_t> truths;
    apply(test, a, b, truths.data(), span.count);
    y_.write_bytes(frame, span, truths.data());
  }

  void on_floats(const Frame& frame, Span span) const {
    Chunk<> first;
    Chunk<> second;
    const float* const a = a_.read(frame, span, first.data());
    const float* const b = b_ ? b_.read(frame, span, second.data()) : reinterpret_cast<const float*>(scalar_.data());
    if (test_) return write_test(frame, span, *test_, a, b);
    float* const y = y_.target(frame, span, first.data());
    if (unary_) {
      simd_.unary(*unary_, 1, a, y, span.count);
    } else if (binary_) {
      simd_.binary(*binary_, a, b, y, span.count);
    } else {
      std::transform(a, a + span.count, b, y, [](float base, float exponent) { return std::pow(base, exponent); });
    }
    y_.write(frame, span, y);
  }

  void on_integers(const Frame& frame, Span span) const {
    Bytes stored;
    Chunk<int64_t> first;
    Chunk<int64_t> second;
    const auto widened = [&](const Matrix& matrix, int64_t* to) {
      cast(simd_, matrix.dtype(), matrix.read_bytes(frame, span, stored.data()), KEEL_I64, to, span.count);
      return to;
    };
    const int64_t* const a = widened(a_, first.data());
    const int64_t* const b = b_ ? widened(b_, second.data()) : reinterpret_cast<const int64_t*>(scalar_.data());
    if (test_) return write_test(frame, span, *test_, a, b);
    apply(integer_, a, b, first.data(), span.count);
    cast(simd_, KEEL_I64, first.data(), y_.dtype(), stored.data(), span.count);
    y_.write_bytes(frame, span, stored.data());
  }

  const Simd& simd_;
  Family family_;
  std::optional<Unary> unary_;
  std::optional<Binary> binary_;
  std::optional<Test> test_;
  Integer integer_;
  Matrix a_;
  Matrix b_;
  Matrix c_;
  Matrix y_;
  std::vector<std::byte> scalar_;
  Grid grid_;
};

}  // namespace

std::unique_ptr<Kernel> make_elementwise(const Node& node) { return std::make_unique<Elementwise>(node); }

}  // namespace keel::host
