#include "ops/schemas/axes.h"
#include "ops/schemas/schemas.h"

namespace keel::schemas {
namespace {

constexpr Port kRng{"rng", kI64, "B 2", "Each row's seed and step.", kOptional};
constexpr keel_attr_spec kSeed = spec::integer("seed", 0, {}, "The key when there is no `rng`.");

namespace multinomial {

constexpr const char* kDoc = R"(Draws indices from each row, in proportion to their weights.

A draw is the first entry whose running sum exceeds `u` times the total. Without replacement its weight then becomes 0.
Negative and NaN weights count as 0, infinite ones share the whole draw, and with nothing to pick the index is −1.

`u` is `uniform[b, draw]` or else `(word0 >> 8)·2⁻²⁴` of Philox4x32-10, with the key `seed` and the counter
`(step low, step high, draw, 0)`. Without `rng` the step is the row's number, so equal calls give equal draws.)";
constexpr keel_port kInputs[] = {
    Port{"probs", kFloats, "B V", "Weights, which need not sum to 1."},
    Port{"uniform", kFloats, "B n", "Each draw's `u`, from 0 up to but not including 1.", kOptional},
    kRng,
};
constexpr keel_port kOutputs[] = {
    Port{"index", kI32, "B n", "The draws, in order."},
};
constexpr keel_attr_spec kAttrs[] = {
    spec::integer("num_samples", 1, {0, INT32_MAX}, "n."),
    spec::flag("replacement", false, "Lets an index be drawn again."),
    kSeed,
};

void rule(Signature& s) {
  expect_i32_count("probs", s.size("V"), "weights in a row");
  s.out("index").shape[1] = s.attrs().integer("num_samples");
  s.expect_shape("uniform", dims(s.out("index")));
}

}  // namespace multinomial

namespace topk_topp {

constexpr const char* kDoc = R"(Draws one token per row, from its most likely ones.

With `input="logits"` the weights are `softmax(x/temperature)`, and temperature 0 is the argmax. They are sorted in
descending order, ties to the lower index. The first `top_k` are kept and renormalised; of those, the shortest prefix
whose sum reaches `top_p`. The draw is the first entry whose running sum exceeds `u` times the total. Negative and NaN
weights count as 0, and a row with nothing to pick gives −1.

`u` is `uniform[b, 0]` or else `(word0 >> 8)·2⁻²⁴` of Philox4x32-10, with the key `seed` and the counter
`(step low, step high, 0, 0)`. Without `rng` the step is the row's number, so equal calls give equal draws.)";
constexpr keel_port kInputs[] = {
    Port{"x", kFloats, "B V", "Weights or logits."},
    Port{"row_top_k", kIndices, "B", "Overrides `top_k`.", kOptional},
    Port{"row_top_p", kFloats, "B", "Overrides `top_p`.", kOptional},
    Port{"row_temperature", kFloats, "B", "Overrides `temperature`.", kOptional},
    Port{"uniform", kFloats, "B 1", "Each row's `u`, from 0 up to but not including 1.", kOptional},
    kRng,
};
constexpr keel_port kOutputs[] = {
    Port{"index", kI32, "B", "The token drawn."},
    Port{"prob", kF32, "B", "Its probability in the final distribution.", kOptional},
    Port{"top_index", kI32, "B m", "The m = `num_logprobs` most likely tokens, padded with −1.", kOptional},
    Port{"top_logprobs", kF32, "B m", "Their log probabilities, padded with −∞.", kOptional},
};
constexpr keel_attr_spec kAttrs[] = {
    spec::text("input", "probs", "probs logits", "What `x` holds. Weights need not sum to 1."),
    spec::real("temperature", 1, spec::kNotNegative, "Divides logits. It has no effect on `probs`."),
    spec::integer("top_k", 0, {}, "0 or less keeps all."),
    spec::real("top_p", 1, {0, 1}, "At least one token is always kept."),
    spec::integer("num_logprobs", 0, {0, INT32_MAX}, "m."),
    kSeed,
};

void rule(Signature& s) {
  expect_i32_count("x", s.size("V"), "tokens in a row");
  s.out("top_index").shape[1] = s.out("top_logprobs").shape[1] = s.attrs().integer("num_logprobs");
}

}  // namespace topk_topp

constexpr Operator kSampling[] = {
    {make_schema("multinomial", multinomial::kDoc, multinomial::kInputs, multinomial::kOutputs, multinomial::kAttrs),
     multinomial::rule},
    {make_schema("topk_topp_sampling", topk_topp::kDoc, topk_topp::kInputs, topk_topp::kOutputs, topk_topp::kAttrs),
     topk_topp::rule},
};

}  // namespace

Family sampling_family() { return kSampling; }

}  // namespace keel::schemas
