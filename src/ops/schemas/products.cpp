#include "ops/schemas/axes.h"
#include "ops/schemas/codes.h"
#include "ops/schemas/schemas.h"

namespace keel::schemas {
namespace {

// 65,536 products of at most 128·255 fit in i32.
constexpr int64_t kLongestExactGroup = 65536;

constexpr DtypeSet kWeightTypes = kFloats | kI8 | kU8;
constexpr Port kXScale{"x_scale", kFloats, "*",
                       "For i8 `x`: a scalar, or one per row as [...] or [..., 1]. 1 if absent.", kOptional};
constexpr keel_attr_spec kDtype =
    spec::text("dtype", "", kFloatNames, "The result's type; that of `x` if empty. Required for i8 `x`.");
constexpr keel_attr_spec kLinearAttrs[] = {
    kDtype,
    kBits,
    spec::text("compute", "", "bf16 i8",
               "Permits narrower arithmetic than f32. With \"i8\" and quantised weights, the host rounds float `x` to "
               "8 bits in blocks of 32, if that divides the group or there is one group. Infinity then gives NaN."),
};

bool is_quantized(const Type& type) { return !is_in(kFloats, type.dtype); }

// Checks that the types of x, the weights and their scales go together, and sets the result's.
void check_types(Signature& s, std::string_view weight, const Type& x) {
  if (is_quantized(s.in(weight)) != s.has("weight_scale")) {
    refuse("'weight_scale': expected it if and only if '{}' is quantised, and that is {}", weight,
           describe(s.in(weight)));
  }
  if (!is_quantized(x)) {
    if (s.has("x_scale")) refuse("'x_scale': expected none, since 'x' is {}", describe(x));
  } else if (!s.has("weight_scale")) {
    refuse("'x': expected floats, since '{}' is not quantised, got {}", weight, describe(x));
  } else if (s.attrs().text("dtype").empty()) {
    refuse("'dtype' is required when 'x' is i8");
  }
  Type rows = x;
  rows.shape[rows.rank - 1] = 1;
  if (s.in("x_scale").rank < x.rank) --rows.rank;
  s.expect_broadcast("x_scale", dims(rows));
  s.out("y").dtype = s.chosen_dtype(x.dtype);
}

// `x` is the type of the rows that are multiplied.
void check_weights_for(Signature& s, const Type& x) {
  check_types(s, "weight", x);
  const bool plain = !is_quantized(s.in("weight")) && bits_of(s) == 8;
  const int64_t depth = plain ? dims(s.in("weight")).back() : code_count(s, "weight");
  if (!sizes_agree(depth, s.size("K"))) {
    refuse("'weight': expected K = {} values in a row as in 'x', got {}", s.size("K"), describe(s.in("weight")));
  }
  if (plain) {
    if (s.has("weight_zero")) refuse("'weight_zero': expected none, since 'weight' is not quantised");
    return;
  }
  const int64_t groups = s.size("G");
  if (depth <= 0 || groups < 0) return;
  if (groups == 0 || depth % groups != 0) {
    refuse("'weight_scale': expected a number of groups that divides K = {}, got {}", depth, groups);
  }
  if (is_quantized(s.in("x")) && depth / groups > kLongestExactGroup) {
    refuse("'weight_scale': expected groups of at most {} for i8 'x', got {}", kLongestExactGroup, depth / groups);
  }
}

void check_weights(Signature& s) { check_weights_for(s, s.in("x")); }

namespace linear {

constexpr const char* kDoc = R"(Multiplies by a weight matrix.

`y = x·weightᵀ + bias + residual`, summed in f32. Make `weight` a constant, and the driver packs it once.

A quantised weight stands for `(weight − weight_zero)·weight_scale`, with G equal groups along K. If `x` is i8 too, the
products of each group, at most 65,536, are summed exactly. For speed with float `x`, make the codes and scales constants
with groups of 32, and set `compute`.)";
constexpr keel_port kInputs[] = {
    Port{"x", kFloats | kI8, "... K", "Rows of input."},
    Port{"weight", kWeightTypes, "N ?",
         "One row per output: [N, K], or u8 [N, K/2] for 4 bits. For a [K, N] matrix, pass a permuted view."},
    Port{"bias", kFloats, "N", "Added to each row.", kOptional},
    Port{"residual", kFloats, "... N", "Added last.", kOptional},
    Port{"weight_scale", kFloats, "N G", "Required for a quantised weight. G divides K.", kOptional},
    Port{"weight_zero", kI8, "N G", "The code of 0, one to a byte.", kOptional},
    kXScale,
};
constexpr keel_port kOutputs[] = {
    Port{"y", kFloats, "... N", "Of the type that `dtype` says.", 0, "", "residual"},
};

}  // namespace linear

namespace linear_parallel {

constexpr const char* kDoc = R"(`linear` across a group's ranks, which communicate while they multiply.

- `all_reduce`: each rank holds a slice of K, and `y = Σ x·weightᵀ + bias + residual`, summed in f32 in rank order.
- `reduce_scatter`: each rank gets its equal part of that along the first axis.
- `all_gather`: each rank holds rows of `x` and a slice of N. `gathered` is every rank's `x`, end to end along the first
  axis, and `y = gathered·weightᵀ + bias + residual`. `x_scale` describes `gathered`.

Each rank adds its own `bias` and `residual` once, at the end. Work overlaps from one part of the first axis to the next.)";
constexpr keel_port kInputs[] = {
    linear::kInputs[0],
    linear::kInputs[1],
    linear::kInputs[2],
    Port{"residual", kFloats, "*", "Added last. It has the shape of `y`.", kOptional},
    linear::kInputs[4],
    linear::kInputs[5],
    kXScale,
};
constexpr keel_port kOutputs[] = {
    Port{"y", kFloats, "*", "[..., N], of the type that `dtype` says.", 0, "", "residual"},
    Port{"gathered", kFloats | kI8, "*", "Only for `all_gather`.", kOptional, "x"},
};
constexpr keel_attr_spec kAttrs[] = {
    kLinearAttrs[0],
    kLinearAttrs[1],
    kLinearAttrs[2],
    spec::text("mode", "all_reduce", "all_reduce reduce_scatter all_gather", "Which collective goes with the product."),
};

void rule(Signature& s) {
  const std::string_view mode = s.attrs().text("mode");
  Type rows = s.in("x");
  if (mode != "all_reduce" && rows.rank < 2) refuse("'x': expected rows to {}, got {}", mode, describe(rows));
  if (mode == "all_gather") rows.shape[0] = times_ranks(s, rows.shape[0]);
  s.out("gathered") = mode == "all_gather" ? rows : Type{};
  Type& y = s.out("y") = rows;
  check_weights_for(s, rows);
  y.shape[y.rank - 1] = s.size("N");
  if (mode == "reduce_scatter") y.shape[0] = share_of_ranks(s, "x", y.shape[0]);
  s.expect_shape("residual", dims(y));
}

}  // namespace linear_parallel

namespace grouped_linear {

constexpr const char* kDoc = R"(Multiplies each expert's rows by its own weight matrix.

Rows `offsets[e]` up to `offsets[e + 1]` are `linear` with `weight[e]` and `bias[e]`, quantised or not, and have the
same bits as that. Rows that no expert owns are zeros. Offsets that fall, or lie outside 0 to T, fail the command.)";
constexpr keel_port kInputs[] = {
    Port{"x", kFloats | kI8, "T K", "Rows, sorted by expert."},
    Port{"weight", kWeightTypes, "E N ?", "[E, N, K], or u8 [E, N, K/2] for 4 bits. A constant is packed once."},
    Port{"offsets", kIndices, "?", "E + 1 entries, as `gating` gives them."},
    Port{"bias", kFloats, "E N", "Added to each of an expert's rows.", kOptional},
    Port{"weight_scale", kFloats, "E N G", "Required for a quantised weight. G divides K.", kOptional},
    Port{"weight_zero", kI8, "E N G", "The code of 0, one to a byte.", kOptional},
    kXScale,
};
constexpr keel_port kOutputs[] = {Port{"y", kFloats, "T N", "Of the type that `dtype` says."}};

void rule(Signature& s) {
  check_weights(s);
  const int64_t entries = s.in("offsets").shape[0];
  if (entries == 0 || (entries > 0 && !sizes_agree(entries - 1, s.size("E")))) {
    refuse("'offsets': expected one more entry than the experts of {}, got {}", describe(s.in("weight")), entries);
  }
}

}  // namespace grouped_linear

namespace linear_sparse {

constexpr const char* kDoc = R"(Multiplies by a block-sparse weight matrix.

This is `linear` with a weight in block compressed rows (BSR), and takes time in proportion to its blocks. Block row
`r` has blocks `row_offsets[r]` up to `row_offsets[r + 1]`, in any order; duplicates add. `N = (rows of blocks)·bn`. With
i8 `x` the sums are exact. A column or an offset that is out of range fails the command. Blocks with at least 16 rows
are the fastest.)";
constexpr keel_port kInputs[] = {
    Port{"x", kFloats | kI8, "... K", "Rows of input. bk divides K."},
    Port{"values", kFloats | kI8, "Z bn bk", "The blocks."},
    Port{"block_cols", kIndices, "Z", "The column of each block, counted in blocks."},
    Port{"row_offsets", kIndices, "?", "N/bn + 1 entries."},
    Port{"bias", kFloats, "N", "Added to each row.", kOptional},
    Port{"weight_scale", kFloats, "N", "Required for i8 values.", kOptional},
    kXScale,
};
constexpr keel_port kOutputs[] = {Port{"y", kFloats, "... N", "Of the type that `dtype` says."}};
constexpr keel_attr_spec kAttrs[] = {kDtype};

void rule(Signature& s) {
  check_types(s, "values", s.in("x"));
  const int64_t rows = s.size("bn");
  const int64_t depth = s.size("bk");
  if (rows == 0 || depth == 0 || (depth > 0 && s.size("K") > 0 && s.size("K") % depth != 0)) {
    refuse("'values': expected blocks that are not empty and whose width divides that of {}, got {}",
           describe(s.in("x")), describe(s.in("values")));
  }
  const int64_t entries = s.in("row_offsets").shape[0];
  if (entries == 0 || (rows > 0 && entries - 1 > KEEL_MAX_TENSOR_BYTES / rows)) {
    refuse("'row_offsets': expected N/bn + 1 entries, got {}", entries);
  }
  if (entries < 0 || rows < 0) return;
  const int64_t outputs[] = {(entries - 1) * rows};
  s.expect_shape("bias", outputs);
  s.expect_shape("weight_scale", outputs);
  s.out("y").shape[s.out("y").rank - 1] = outputs[0];
}

}  // namespace linear_sparse

namespace matmul {

constexpr const char* kDoc = R"(Multiplies matrices.

`y = a·b`, summed in f32, with the axes before the last two broadcast as in NumPy. Make `b` a constant, and the driver
packs it once.)";
constexpr keel_port kInputs[] = {
    Port{"a", kFloats, "... M K", "The left matrices."},
    Port{"b", kFloats, "*", "The right matrices, [..., K, N]."},
};
constexpr keel_port kOutputs[] = {Port{"y", kFloats, "*", "[..., M, N].", 0, "a"}};

void rule(Signature& s) {
  const Type& a = s.in("a");
  const Type& b = s.in("b");
  if (b.rank < 2 || !sizes_agree(b.shape[b.rank - 2], s.size("K"))) {
    refuse("'b': expected the shape [... K N] with K as in {}, got {}", describe(a), describe(b));
  }
  Type batch = a;
  batch.shape[a.rank - 2] = batch.shape[a.rank - 1] = 1;
  Type& y = s.out("y") = s.broadcast_with(batch, "b");
  y.shape[y.rank - 2] = s.size("M");
}

}  // namespace matmul

constexpr Operator kProducts[] = {
    {make_schema("grouped_linear", grouped_linear::kDoc, grouped_linear::kInputs, grouped_linear::kOutputs,
                 kLinearAttrs),
     grouped_linear::rule},
    {make_schema("linear", linear::kDoc, linear::kInputs, linear::kOutputs, kLinearAttrs), check_weights},
    {as_collective(make_schema("linear_parallel", linear_parallel::kDoc, linear_parallel::kInputs,
                               linear_parallel::kOutputs, linear_parallel::kAttrs)),
     linear_parallel::rule},
    {make_schema("linear_sparse", linear_sparse::kDoc, linear_sparse::kInputs, linear_sparse::kOutputs,
                 linear_sparse::kAttrs),
     linear_sparse::rule},
    {make_schema("matmul", matmul::kDoc, matmul::kInputs, matmul::kOutputs, {}), matmul::rule},
};

}  // namespace

Family products_family() { return kProducts; }

}  // namespace keel::schemas
