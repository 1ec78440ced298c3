#include <cmath>

#include "ops/schemas/schemas.h"
#include "ops/signature.h"

namespace keel::schemas {
namespace {

namespace activation {

constexpr const char* kDoc = R"(Applies a non-linearity, optionally gated.

`y = f(x)`, or `f(x)·up`. With `gated`, `x` splits into halves `a, b` on `axis` and `y = f(a)·b`. With σ the logistic
function, `silu` is `x·σ(beta·x)`, `gelu` is `½x(1 + erf(x/√2))`, `gelu_tanh` is
`½x(1 + tanh(√(2/π)(x + 0.044715x³)))` and `quick_gelu` is `x·σ(1.702x)`. `softplus` is
`ln(1 + exp(beta·x))/beta`. Below 0, `leaky_relu` is `negative_slope·x` and `elu` is `beta·(exp(x) − 1)`; elsewhere both
are `x`. Large finite inputs never give NaN.)";
constexpr keel_port kInputs[] = {
    Port{"x", kFloats, "...", "With `gated`, its size on `axis` is even."},
    Port{"up", kFloats, "...", "Multiplies the result. Not with `gated`.", kOptional},
};
constexpr keel_port kOutputs[] = {
    Port{"y", kFloats, "*", "The shape of `x`, halved on `axis` with `gated`.", 0, "x", "x up"},
};
constexpr keel_attr_spec kAttrs[] = {
    spec::required(spec::text(
        "kind", "", "relu sigmoid tanh log silu gelu gelu_tanh quick_gelu leaky_relu elu softplus", "The function f.")),
    spec::real("beta", 1, spec::kFinite,
               "The slope inside `silu` and `softplus`, and the depth of `elu`. Not 0 for `softplus`."),
    spec::flag("gated", false, "Takes the gate and its factor from the two halves of `x`."),
    spec::integer("axis", -1, kAnyAxis, "The axis that `gated` splits."),
    spec::real("negative_slope", 0.01, spec::kFinite, "The slope of `leaky_relu` below 0."),
};

void rule(Signature& s) {
  Type& y = s.out("y") = s.in("x");
  if (s.attrs().text("kind") == "softplus" && static_cast<float>(s.attrs().real("beta")) == 0) {
    refuse("'beta': expected any number but 0 for softplus, which divides by it");
  }
  if (s.attrs().integer("gated") == 0) return;
  if (s.has("up")) refuse("'up' cannot be given with gated=1, which takes it from 'x'");
  int64_t& size = y.shape[resolve_axis(s.attrs().integer("axis"), y.rank)];
  if (size > 0 && size % 2 != 0) refuse("'x': expected an even size on the gated axis, got {}", describe(y));
  size = size < 0 ? kOpenSize : size / 2;
}

}  // namespace activation

namespace elementwise {

constexpr const char* kDoc = R"(Applies one function to each element, with NumPy's broadcasting.

| `op` | Operands | Types |
|---|---|---|
| `cast` | `a` | any to any; to an integer it truncates and saturates, and NaN gives 0 |
| `neg abs` | `a` | floats, integers |
| `exp log sqrt rsqrt sin cos tanh` | `a` | floats |
| `add sub mul min max pow` | `a, b` | floats, integers |
| `div` | `a, b` | floats |
| `equal less greater` | `a, b` | floats, integers, bool; the result is bool |
| `and or` | `a, b` | likewise; any value but 0 is true |
| `not` | `a` | likewise |
| `where` | `a ? b : c` | `a` is bool; `b` and `c` are of any one type |

Types are never promoted, and `scalar` stands in for an absent `b`. Integer arithmetic and casts between integers
wrap. An integer to a negative power is truncated, and 0 to a negative power gives 0. `min` and `max` propagate NaN.)";
constexpr keel_port kInputs[] = {
    Port{"a", kAnyType, "*", "The first operand."},
    Port{"b", kAnyType, "*", "The second operand.", kOptional},
    Port{"c", kAnyType, "*", "The third operand, of `where`.", kOptional},
};
constexpr keel_port kOutputs[] = {
    Port{"y", kAnyType, "*", "The operands' shapes, broadcast together.", 0, "", "a b c"},
};
constexpr keel_attr_spec kAttrs[] = {
    spec::required(spec::text(
        "op", "",
        "cast neg abs exp log sqrt rsqrt sin cos tanh add sub mul div min max pow equal less greater and or not where",
        "The function.")),
    spec::real("scalar", 0, spec::kEvenNaN, "Stands in for `b`. With integers it must be a whole number."),
    spec::text("dtype", "", kTypeNames, "The result's type. Only `cast` can change it; empty keeps it."),
};

DtypeSet operand_types(std::string_view op) {
  if (has_word("cast where", op)) return kAnyType;
  if (has_word("exp log sqrt rsqrt sin cos tanh div", op)) return kFloats;
  return kFloats | kIntegers | (has_word("equal less greater and or not", op) ? kBool : 0);
}

void rule(Signature& s) {
  const std::string_view op = s.attrs().text("op");
  const bool where = op == "where";
  const bool unary = has_word("cast neg abs exp log sqrt rsqrt sin cos tanh not", op);
  if (unary && s.has("b")) refuse("'b' is given, and {} takes one operand", op);
  if (s.has("c") != where) refuse("'c' is {} {}", where ? "required by" : "given, and is no operand of", op);
  if (where && s.in("a").dtype != KEEL_BOOL) refuse("'a': expected bool for where, got {}", describe(s.in("a")));

  const char* lead = where ? "c" : "a";
  const keel_dtype operand = s.in(lead).dtype;
  if (!is_in(operand_types(op), operand)) {
    refuse("'a': expected {} for {}, got {}", dtype_names(operand_types(op)), op, describe(s.in("a")));
  }
  if (s.has("b") && s.in("b").dtype != operand) {
    refuse("'b': expected {} like '{}', got {}", dtype_name(operand), lead, describe(s.in("b")));
  }
  const double scalar = s.attrs().real("scalar");
  const bool whole = std::abs(scalar) < 0x1p63 && std::trunc(scalar) == scalar;
  if (!unary && !s.has("b") && is_in(kIntegers | kBool, operand) && !whole) {
    refuse("'scalar': expected a whole number for {}, got {}", dtype_name(operand), scalar);
  }

  const keel_dtype natural = has_word("equal less greater and or not", op) ? KEEL_BOOL : operand;
  Type& y = s.out("y") = s.broadcast_with(s.broadcast_with(s.in("a"), "b"), "c");
  y.dtype = s.chosen_dtype(natural);
  if (y.dtype != natural && op != "cast") {
    refuse("'dtype': expected it to be empty or {} for {}, got {}", dtype_name(natural), op, dtype_name(y.dtype));
  }
}

}  // namespace elementwise

constexpr Operator kArithmetic[] = {
    {make_schema("activation", activation::kDoc, activation::kInputs, activation::kOutputs, activation::kAttrs),
     activation::rule},
    {make_schema("elementwise", elementwise::kDoc, elementwise::kInputs, elementwise::kOutputs, elementwise::kAttrs),
     elementwise::rule},
};

}  // namespace

Family arithmetic_family() { return kArithmetic; }

}  // namespace keel::schemas
