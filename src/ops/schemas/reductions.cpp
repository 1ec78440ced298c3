#include <vector>

#include "ops/schemas/axes.h"
#include "ops/schemas/schemas.h"

namespace keel::schemas {
namespace {

namespace cumsum {

constexpr const char* kDoc = R"(Running sums along one axis.

`y[i] = x[0] + … + x[i]`. For floats, groups of four are summed in f32 and their total is carried in f64, so a long
axis loses little. Integers wrap.)";
constexpr keel_port kInputs[] = {
    Port{"x", kFloats | kIndices, "...", "At least one axis."},
};
constexpr keel_port kOutputs[] = {
    Port{"y", kFloats | kIndices, "...", "The sums.", 0, "x"},
};
constexpr keel_attr_spec kAttrs[] = {
    spec::integer("axis", -1, kAnyAxis, "The axis that is summed along."),
    spec::flag("exclusive", false, "Leaves each element out of its own sum, so that the first is 0."),
    spec::flag("reverse", false, "Sums from the end."),
};

void rule(Signature& s) { resolve_axis(s.attrs().integer("axis"), s.in("x").rank); }

}  // namespace cumsum

namespace reduce {

constexpr const char* kDoc = R"(Sums, means, extremes or their positions, over some axes.

The sum of no elements is 0 and their mean is NaN; their extremes are refused. An extreme is NaN if any element is.
`argmax` and `argmin` give the first extreme or the first NaN, counted over the reduced axes in row-major order.)";
constexpr keel_port kInputs[] = {
    Port{"x", kFloats, "*", "Any shape."},
};
constexpr keel_port kOutputs[] = {
    Port{"y", kFloats | kI32, "*", "The other axes of `x`. It has the type of `x`, or i32 for a position."},
};
constexpr keel_attr_spec kAttrs[] = {
    spec::required(spec::text("op", "", "sum mean max min argmax argmin", "What is computed.")),
    spec::ints("axes", kAnyAxis, "The axes that are reduced; all if empty."),
    spec::flag("keep_dims", false, "Keeps the reduced axes, with size 1."),
};

void rule(Signature& s) {
  const Type& x = s.in("x");
  const std::string_view op = s.attrs().text("op");
  const uint32_t axes = listed_axes(s, "axes", x.rank);
  std::vector<int64_t> kept;
  std::vector<int64_t> reduced;
  for (int32_t axis = 0; axis < x.rank; ++axis) {
    const bool is_reduced = axes == 0 || (axes >> axis & 1) != 0;
    (is_reduced ? reduced : kept).push_back(x.shape[axis]);
    if (is_reduced && s.attrs().integer("keep_dims") != 0) kept.push_back(1);
  }
  const int64_t length = open_product(reduced);
  if (length == 0 && op != "sum" && op != "mean") {
    refuse("'x': expected elements along the axes that {} reduces, got {}", op, describe(x));
  }
  if (op.starts_with("arg")) expect_i32_count("x", length, "elements along the reduced axes");
  s.out("y") = make_type(op.starts_with("arg") ? KEEL_I32 : x.dtype, kept);
}

}  // namespace reduce

namespace top_k {

constexpr const char* kDoc = R"(The largest or smallest elements along one axis, in order.

Ties go to the lower index, and NaN is larger than every number.)";
constexpr keel_port kInputs[] = {
    Port{"x", kFloats, "*", "At least one axis."},
};
constexpr keel_port kOutputs[] = {
    Port{"values", kFloats, "*", "Like `x`, with `k` on the axis.", 0, "x"},
    Port{"index", kI32, "*", "Where each of `values` is on the axis of `x`."},
};
constexpr keel_attr_spec kAttrs[] = {
    spec::required(spec::integer("k", 0, {0, INT32_MAX}, "How many; at most the size of the axis.")),
    spec::integer("axis", -1, kAnyAxis, "The axis that is ranked."),
    spec::flag("largest", true, "Otherwise the smallest come first."),
};

void rule(Signature& s) {
  Type type = s.in("x");
  int64_t& size = type.shape[resolve_axis(s.attrs().integer("axis"), type.rank)];
  const int64_t k = s.attrs().integer("k");
  if (size >= 0 && k > size) refuse("'k': expected at most the {} on the axis of 'x', got {}", size, k);
  expect_i32_count("x", size, "elements on the axis");
  size = k;
  s.out("values") = type;
  s.out("index") = make_type(KEEL_I32, dims(type));
}

}  // namespace top_k

constexpr Operator kReductions[] = {
    {make_schema("cumsum", cumsum::kDoc, cumsum::kInputs, cumsum::kOutputs, cumsum::kAttrs), cumsum::rule},
    {make_schema("reduce", reduce::kDoc, reduce::kInputs, reduce::kOutputs, reduce::kAttrs), reduce::rule},
    {make_schema("top_k", top_k::kDoc, top_k::kInputs, top_k::kOutputs, top_k::kAttrs), top_k::rule},
};

}  // namespace

Family reductions_family() { return kReductions; }

}  // namespace keel::schemas
