#include "ops/schemas/schemas.h"
#include "ops/signature.h"

namespace keel::schemas {
namespace {

// What the two norms share.
constexpr Port kOutScale{"out_scale", kFloats, "*", "For `quant=static`, which requires it. Broadcasts to `x`.",
                         kOptional};
constexpr Port kOutZero{"out_zero", kI8, "*", "For `quant=static`. Broadcasts to `x`.", kOptional};
constexpr Port kRowScale{"scale", kF32, "*",
                         "For `quant=dynamic`: one per row, in the shape of the axes that are not normalised.",
                         kOptional};
constexpr const char* kResultDoc = "The result: as `x`, or i8 with `quant`.";
constexpr keel_attr_spec kQuant = spec::text(
    "quant", "none", "none static dynamic",
    "Makes `y` i8. `static` gives `saturate(round(y/out_scale) + out_zero)`, and `dynamic` gives `round(y/scale)` with "
    "`scale = max|row|/127`, or 1 for a row of zeros.");

void quantized_result(Signature& s, int32_t axis) {
  const Type& x = s.in("x");
  const std::string_view quant = s.attrs().text("quant");
  if (quant == "static" && !s.has("out_scale")) refuse("'out_scale' is required when 'quant' is static");
  for (const char* port : {"out_scale", "out_zero"}) {
    if (quant != "static" && s.has(port))
      refuse("'{}' is only for when 'quant' is static, and that is {}", port, quant);
    s.expect_broadcast(port, dims(x));
  }
  s.out("y").dtype = quant == "none" ? x.dtype : KEEL_I8;
  s.out("scale") = quant == "dynamic" ? make_type(KEEL_F32, dims(x).first(axis)) : Type{};
}

namespace layer_norm {

constexpr const char* kDoc = R"(Normalises to zero mean and unit variance.

`s = x + residual_scale·residual`, rounded to the type of `x`. Then `y = (s − mean)/√(variance + epsilon)·weight + bias`
over the axes from `axis` on, with the biased variance.)";
constexpr keel_port kInputs[] = {
    Port{"x", kFloats, "...", "At least one axis."},
    Port{"weight", kFloats, "*", "The shape of `x` from `axis` on.", kOptional},
    Port{"bias", kFloats, "*", "The shape of `x` from `axis` on.", kOptional},
    Port{"residual", kFloats, "...", "Added before normalising.", kOptional, "x"},
    kOutScale,
    kOutZero,
};
constexpr keel_port kOutputs[] = {
    Port{"y", kFloats | kI8, "...", kResultDoc, 0, "", "x residual"},
    Port{"sum", kFloats, "...", "`s`.", kOptional, "x", "x residual"},
    kRowScale,
};
constexpr keel_attr_spec kAttrs[] = {
    spec::integer("axis", -1, kAnyAxis, "The first axis that is normalised."),
    spec::real("epsilon", 1e-5, spec::kNotNegative, "Keeps a constant row finite."),
    spec::real("residual_scale", 1, spec::kFinite, "Multiplies `residual`."),
    kQuant,
};

void rule(Signature& s) {
  const Type& x = s.in("x");
  const int32_t axis = resolve_axis(s.attrs().integer("axis"), x.rank);
  const std::span<const int64_t> row = dims(x).subspan(axis);
  s.expect_shape("weight", row);
  s.expect_shape("bias", row);
  quantized_result(s, axis);
}

}  // namespace layer_norm

namespace rms_norm {

constexpr const char* kDoc = R"(Normalises to a root mean square of one.

`s = x + residual`, rounded to the type of `x`. Then `y = s/√(mean(s²) + epsilon)·(weight + weight_offset) + bias` along
the last axis.)";
constexpr keel_port kInputs[] = {
    Port{"x", kFloats, "... D", "Rows of input."},
    Port{"weight", kFloats, "D", "Scales each channel."},
    Port{"bias", kFloats, "D", "Added after normalising.", kOptional},
    Port{"residual", kFloats, "... D", "Added before normalising.", kOptional, "x"},
    kOutScale,
    kOutZero,
};
constexpr keel_port kOutputs[] = {
    Port{"y", kFloats | kI8, "... D", kResultDoc, 0, "", "x residual"},
    Port{"sum", kFloats, "... D", "`s`.", kOptional, "x", "x residual"},
    kRowScale,
};
constexpr keel_attr_spec kAttrs[] = {
    spec::real("epsilon", 1e-6, spec::kNotNegative, "Keeps a row of zeros finite."),
    spec::real("weight_offset", 0, spec::kFinite, "Added to `weight`. Gemma has 1."),
    kQuant,
};

void rule(Signature& s) { quantized_result(s, s.in("x").rank - 1); }

}  // namespace rms_norm

namespace softmax {

constexpr const char* kDoc = R"(Turns scores into probabilities.

`y = exp(x − max)/Σ exp(x − max)` along `axis`, or its logarithm. A row of only −∞ gives zeros, or −∞ with `log`.)";
constexpr keel_port kInputs[] = {Port{"x", kFloats, "...", "At least one axis."}};
constexpr keel_port kOutputs[] = {Port{"y", kFloats, "...", "The result.", 0, "x", "x"}};
constexpr keel_attr_spec kAttrs[] = {
    spec::integer("axis", -1, kAnyAxis, "The axis that sums to one."),
    spec::flag("log", false, "Gives the logarithm."),
};

void rule(Signature& s) { resolve_axis(s.attrs().integer("axis"), s.in("x").rank); }

}  // namespace softmax

constexpr Operator kNormalization[] = {
    {make_schema("layer_norm", layer_norm::kDoc, layer_norm::kInputs, layer_norm::kOutputs, layer_norm::kAttrs),
     layer_norm::rule},
    {make_schema("rms_norm", rms_norm::kDoc, rms_norm::kInputs, rms_norm::kOutputs, rms_norm::kAttrs), rms_norm::rule},
    {make_schema("softmax", softmax::kDoc, softmax::kInputs, softmax::kOutputs, softmax::kAttrs), softmax::rule},
};

}  // namespace

Family normalization_family() { return kNormalization; }

}  // namespace keel::schemas
