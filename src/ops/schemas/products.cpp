#include "ops/schemas/schemas.h"
#include "ops/signature.h"

namespace keel::schemas {
namespace {

namespace linear {

constexpr const char* kDoc = R"(Multiplies by a weight matrix.

`y = x·weightᵀ + bias + residual`, summed in f32. Make `weight` a constant, and the driver packs it once.)";
constexpr keel_port kInputs[] = {
    Port{"x", kFloats, "... K", "Rows of input."},
    Port{"weight", kFloats, "N K", "One row per output. For a [K, N] matrix, pass a permuted view."},
    Port{"bias", kFloats, "N", "Added to each row.", kOptional},
    Port{"residual", kFloats, "... N", "Added last.", kOptional},
};
constexpr keel_port kOutputs[] = {
    Port{"y", kFloats, "... N", "Of the type that `dtype` says.", 0, "", "residual"},
};
constexpr keel_attr_spec kAttrs[] = {
    spec::text("dtype", "", kFloatNames, "The result's type; that of `x` if empty."),
};

void rule(Signature& s) { s.out("y").dtype = s.chosen_dtype(s.in("x").dtype); }

}  // namespace linear

constexpr Operator kOperators[] = {
    {make_schema("linear", linear::kDoc, linear::kInputs, linear::kOutputs, linear::kAttrs), linear::rule},
};

}  // namespace

Family products_family() { return kOperators; }

}  // namespace keel::schemas
