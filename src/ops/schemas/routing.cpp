#include "ops/schemas/axes.h"
#include "ops/schemas/schemas.h"

namespace keel::schemas {
namespace {

namespace gating {

constexpr const char* kDoc = R"(Groups tokens by the experts that they chose.

The T·K choices are sorted by expert, and keep their order within one. Gather the tokens by `token_index`, multiply
them with `grouped_linear` and `offsets`, and bring them back with `moe_combine` and `inverse`.

A choice of −1, or of an expert that is not local, is dropped, and the rows that this leaves unused at the end hold −1.
Any other id outside the experts fails the command.)";
constexpr keel_port kInputs[] = {
    Port{"expert_ids", kIndices, "T K", "Each token's K choices, as `top_k` gives them."},
};
constexpr keel_port kOutputs[] = {
    Port{"token_index", kI32, "?", "The token of each of the T·K sorted rows."},
    Port{"offsets", kI32, "?", "E + 1 entries. Expert `e` owns the rows from `offsets[e]` up to `offsets[e+1]`."},
    Port{"source_index", kI32, "?", "The choice of each sorted row, as `t·K + k`."},
    Port{"inverse", kI32, "T K", "The sorted row of each choice, or −1 if it was dropped.", kOptional},
};
constexpr keel_attr_spec kAttrs[] = {
    spec::required(spec::integer("num_experts", 1, {1, 1 << 20}, "How many there are. It is E if all are local.")),
    spec::ints("local_experts", {.minimum = 0}, "The E experts that are kept, ascending; all if empty."),
};

void rule(Signature& s) {
  const int64_t experts = s.attrs().integer("num_experts");
  const std::span<const int64_t> local = s.attrs().ints("local_experts");
  int64_t previous = -1;
  for (const int64_t expert : local) {
    if (expert >= experts) refuse("'local_experts': expected ids below num_experts, {}, got {}", experts, expert);
    if (expert <= previous) refuse("'local_experts': expected ascending ids, got {} after {}", expert, previous);
    previous = expert;
  }
  const int64_t choices = open_product(dims(s.in("expert_ids")));
  expect_i32_count("expert_ids", choices, "choices");
  s.out("token_index").shape[0] = s.out("source_index").shape[0] = choices;
  s.out("offsets").shape[0] = (local.empty() ? experts : std::ssize(local)) + 1;
}

}  // namespace gating

namespace moe_combine {

constexpr const char* kDoc = R"(Sums each token's results from its experts, by weight.

`y[t] = Σ weights[t,k]·x[inverse[t,k]]` over k. An entry of −1 is skipped, whatever its weight, and a row that no entry
names is never read. Any other entry outside `x` fails the command.)";
constexpr keel_port kInputs[] = {
    Port{"x", kFloats, "? N", "The experts' results, in the T·K sorted rows of `gating`."},
    Port{"inverse", kIndices, "T K", "The row of each choice."},
    Port{"weights", kFloats, "T K", "The router's weight for each choice."},
};
constexpr keel_port kOutputs[] = {
    Port{"y", kFloats, "T N", "The sums.", 0, "x"},
};

void rule(Signature& s) { s.expect_shape("x", std::array{open_product(dims(s.in("inverse"))), s.size("N")}); }

}  // namespace moe_combine

constexpr Operator kRouting[] = {
    {make_schema("gating", gating::kDoc, gating::kInputs, gating::kOutputs, gating::kAttrs), gating::rule},
    {make_schema("moe_combine", moe_combine::kDoc, moe_combine::kInputs, moe_combine::kOutputs, {}), moe_combine::rule},
};

}  // namespace

Family routing_family() { return kRouting; }

}  // namespace keel::schemas
