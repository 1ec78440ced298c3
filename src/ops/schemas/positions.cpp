#include <limits>

#include "ops/schemas/schemas.h"
#include "ops/signature.h"

namespace keel::schemas {
namespace {

namespace dynamic_ntk {

constexpr const char* kDoc = R"(Builds the tables of `rope` for packed sequences.

Each angle is the f32 product `positions[t]·inv_freq[sequence(t), i]`. Without `inv_freq`, R is `dim` and
`inv_freq[i] = b^(−2i/R)`. There `b` is `base`, except that when a sequence's largest position + 1 is
`L > max_position > 0`, `b = base·(factor·L/max_position − factor + 1)^(R/(R−2))`.)";
constexpr keel_port kInputs[] = {
    Port{"positions", kIndices, "T", "Each token's position in its sequence."},
    Port{"seq_lens", kIndices, "B", "Tokens per sequence, which sum to T. Absent means one sequence.", kOptional},
    Port{"inv_freq", kFloats, "? F", "One row for all sequences, or one for each. F is R/2.", kOptional},
};
constexpr keel_port kOutputs[] = {
    Port{"cos", kFloats, "T F", "Of the type that `dtype` says."},
    Port{"sin", kFloats, "T F", "Likewise."},
};
constexpr keel_attr_spec kAttrs[] = {
    spec::integer("dim", 0, {0, 1 << 24}, "R, the channels that are rotated. Even; required without `inv_freq`."),
    spec::real("base", 10000, {std::numeric_limits<float>::min(), spec::kFinite.maximum}, "Often called theta."),
    spec::real("factor", 1, spec::kNotNegative, "How much the base grows past `max_position`."),
    spec::integer("max_position", 0, {.minimum = 0}, "The trained length. 0 turns the scaling off."),
    spec::text("dtype", "f32", kFloatNames, "The tables' type."),
};

void rule(Signature& s) {
  const int64_t dim = s.attrs().integer("dim");
  int64_t pairs = dim / 2;
  if (s.has("inv_freq")) {
    pairs = s.size("F");
    const int64_t shape[] = {s.has("seq_lens") ? s.size("B") : 1, pairs};
    s.expect_broadcast("inv_freq", shape);
    if (dim != 0 && pairs >= 0 && dim != 2 * pairs) {
      refuse("'dim': expected 0 or twice the width of 'inv_freq', {}, got {}", 2 * pairs, dim);
    }
  } else if (dim == 0 || dim % 2 != 0) {
    refuse("'dim': expected a positive even number when 'inv_freq' is absent, got {}", dim);
  }
  const int64_t shape[] = {s.size("T"), pairs};
  s.out("cos") = s.out("sin") = make_type(s.chosen_dtype(KEEL_F32), shape);
}

}  // namespace dynamic_ntk

namespace rope {

constexpr const char* kDoc = R"(Rotates pairs of channels by an angle that depends on the position.

Pair `i` of `(a, b)` becomes `(a·cos[i] − b·sin[i], b·cos[i] + a·sin[i])`. The first R = 2F channels are rotated and the
rest are copied. `half` pairs channels `(i, i + R/2)`, and `interleaved` pairs `(2i, 2i + 1)`. A token uses the tables'
row `positions[...]`, or else its index on the axis before the heads. A row out of range fails the command.)";
constexpr keel_port kInputs[] = {
    Port{"q", kFloats, "... Hq D", "Queries."},
    Port{"cos", kFloats, "P F", "One row per position. 2F is at most D."},
    Port{"sin", kFloats, "P F", "Likewise."},
    Port{"k", kFloats, "... Hkv D", "Keys.", kOptional},
    Port{"positions", kIndices, "...", "Each token's row in the tables.", kOptional},
};
constexpr keel_port kOutputs[] = {
    Port{"q_out", kFloats, "... Hq D", "The rotated queries.", 0, "q", "q"},
    Port{"k_out", kFloats, "... Hkv D", "The rotated keys, if there are any.", kOptional, "k", "k"},
};
constexpr keel_attr_spec kAttrs[] = {
    spec::text("mode", "half", "half interleaved", "Which channels form a pair."),
    spec::integer("sections", 1, {1, 65536}, "Applies `half` inside each of this many equal parts of R."),
};

void rule(Signature& s) {
  const int64_t pairs = s.size("F");
  const int64_t sections = s.attrs().integer("sections");
  if (s.size("D") >= 0 && 2 * pairs > s.size("D")) {
    refuse("'cos': expected at most {} pairs for heads of {}, got {}", s.size("D") / 2, s.size("D"), pairs);
  }
  if (pairs >= 0 && pairs % sections != 0) {
    refuse("'sections': expected a divisor of the {} pairs, got {}", pairs, sections);
  }
  if (sections > 1 && s.attrs().text("mode") != "half") {
    refuse("'sections': expected 1 in the mode 'interleaved', got {}", sections);
  }
}

}  // namespace rope

constexpr Operator kPositions[] = {
    {make_schema("dynamic_ntk", dynamic_ntk::kDoc, dynamic_ntk::kInputs, dynamic_ntk::kOutputs, dynamic_ntk::kAttrs),
     dynamic_ntk::rule},
    {make_schema("rope", rope::kDoc, rope::kInputs, rope::kOutputs, rope::kAttrs), rope::rule},
};

}  // namespace

Family positions_family() { return kPositions; }

}  // namespace keel::schemas
