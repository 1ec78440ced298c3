#include "drivers/host/kernels/rows/casts.h"
#include "drivers/host/kernels/rows/map.h"
#include "drivers/host/kernels/rows/rows.h"

namespace keel::host {
namespace {

constexpr std::pair<std::string_view, Unary> kUnary[] = {
    {"neg", Unary::neg},     {"abs", Unary::abs}, {"exp", Unary::exp}, {"log", Unary::log},   {"sqrt", Unary::sqrt},
    {"rsqrt", Unary::rsqrt}, {"sin", Unary::sin}, {"cos", Unary::cos}, {"tanh", Unary::tanh},
};
constexpr std::pair<std::string_view, Binary> kBinary[] = {
    {"add", Binary::add}, {"sub", Binary::sub}, {"mul", Binary::mul},
    {"div", Binary::div}, {"min", Binary::min}, {"max", Binary::max},
};
constexpr std::pair<std::string_view, Test> kTests[] = {
    {"equal", Test::equal}, {"less", Test::less}, {"greater", Test::less},
    {"and", Test::both},    {"or", Test::either}, {"not", Test::is_zero},
};
constexpr std::pair<std::string_view, Integer> kInteger[] = {
    {"neg", Integer::neg}, {"abs", Integer::abs}, {"add", Integer::add}, {"sub", Integer::sub},
    {"mul", Integer::mul}, {"min", Integer::min}, {"max", Integer::max}, {"pow", Integer::pow},
};

const float* floats(const void* elements) { return static_cast<const float*>(elements); }

class Chooser {
 public:
  explicit Chooser(const Node& node)
      : simd_(node.simd()),
        op_(node.attrs().text("op")),
        scalar_(node.attrs().real("scalar")),
        a_(node["a"]),
        b_(node["b"]),
        c_(node["c"]),
        given_(a_.layout.type.dtype),
        result_(node["y"].layout.type.dtype) {}

  [[nodiscard]] Map map() const {
    const Elements& elements = elements_of(simd_);
    if (op_ == "cast") return {{{a_, given_}}, result_, Grid::kCheap, Cast(simd_, given_, result_)};
    if (op_ == "where") {
      return {{{a_, KEEL_BOOL}, {b_, result_, scalar_}, {c_, result_}},
              result_,
              Grid::kCheap,
              elements.select(dtype_size(result_))};
    }
    if (const auto test = look_up(kTests, op_)) {
      const keel_dtype dtype = test == Test::equal || test == Test::less ? working_type() : KEEL_BOOL;
      return {operands(dtype), KEEL_BOOL, Grid::kCheap, elements.test(*test, dtype)};
    }
    if (is_in(kFloats, given_)) return on_floats();
    const Integer op = *look_up(kInteger, op_);
    const keel_dtype dtype = working_type();
    return {operands(dtype), dtype, op == Integer::pow ? Grid::kCostly / 8 : Grid::kCheap, elements.integer(op, dtype)};
  }

 private:
  // Integers keep their own type, unless the scalar does not fit it.
  [[nodiscard]] keel_dtype working_type() const {
    if (is_in(kFloats, given_)) return KEEL_F32;
    const keel_dtype own = given_ == KEEL_BOOL ? KEEL_U8 : given_;
    int64_t stored = 0;
    double kept = 0;
    Cast(simd_, KEEL_F64, own).convert(&scalar_, &stored, 1);
    Cast(simd_, own, KEEL_F64).convert(&stored, &kept, 1);
    return b_ || kept == scalar_ ? own : KEEL_I64;
  }

  [[nodiscard]] std::vector<MapOperand> operands(keel_dtype dtype) const {
    if (op_ == "not" || look_up(kUnary, op_)) return {{a_, dtype}};
    if (op_ == "greater") return {{b_, dtype, scalar_}, {a_, dtype}};
    return {{a_, dtype}, {b_, dtype, scalar_}};
  }

  [[nodiscard]] Map on_floats() const {
    const Simd* const simd = &simd_;
    if (const auto op = look_up(kUnary, op_)) {
      return {operands(KEEL_F32), KEEL_F32, Grid::kCostly,
              [simd, op = *op](Sources from, Sink<void> to, int64_t count) {
                simd->unary(op, 1, floats(from[0]), to.as<float>(), count);
              }};
    }
    if (const auto op = look_up(kBinary, op_)) return binary(*op, b_);
    if (!b_ && scalar_ == 2) return binary(Binary::mul, a_);
    return {operands(KEEL_F32), KEEL_F32, Grid::kCostly, [simd](Sources from, Sink<void> to, int64_t count) {
              simd->power(floats(from[0]), floats(from[1]), static_cast<float*>(to.at), count);
            }};
  }

  // A scalar is not rounded to 16 bits, so with one the elements are widened.
  [[nodiscard]] Map binary(Binary op, const Operand& b) const {
    const keel_dtype dtype = b ? given_ : KEEL_F32;
    const auto function = [simd = &simd_, op, dtype](Sources from, Sink<void> to, int64_t count) {
      if (dtype == KEEL_F32) return simd->binary(op, floats(from[0]), floats(from[1]), to.as<float>(), count);
      simd->binary_16(op, dtype, static_cast<const std::byte*>(from[0]), static_cast<const std::byte*>(from[1]),
                      to.as<std::byte>(), count);
    };
    return {{{a_, dtype}, {b, dtype, scalar_}}, dtype, Grid::kCheap, function};
  }

  const Simd& simd_;
  std::string_view op_;
  double scalar_;
  Operand a_;
  Operand b_;
  Operand c_;
  keel_dtype given_;
  keel_dtype result_;
};

}  // namespace

std::unique_ptr<Kernel> make_elementwise(const Node& node) { return make_map(node, Chooser(node).map()); }

}  // namespace keel::host
