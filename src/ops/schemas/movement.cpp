#include <vector>

#include "ops/schemas/axes.h"
#include "ops/schemas/schemas.h"

namespace keel::schemas {
namespace {

namespace fill {

constexpr const char* kDoc = R"(Sets elements to one value.

`y = mask ? value : x`. Without `mask` every element is set. Without `x`, `y` is a constant of `shape` and `dtype`.
For an integer type `value` is truncated and saturated.)";
constexpr keel_port kInputs[] = {
    Port{"x", kAnyType, "...", "Gives the type, the shape and the elements that are kept.", kOptional},
    Port{"mask", kBool, "*", "Broadcasts to `x`, which it requires.", kOptional},
};
constexpr keel_port kOutputs[] = {
    Port{"y", kAnyType, "*", "Like `x`, or as the attributes say.", 0, "", "x"},
};
constexpr keel_attr_spec kAttrs[] = {
    spec::real("value", 0, spec::kEvenNaN, "May be infinite or NaN."),
    spec::ints("shape", {.minimum = 0}, "The result's shape when there is no `x`."),
    spec::text("dtype", "", kTypeNames, "The result's type when there is no `x`; f32 if empty."),
};

void rule(Signature& s) {
  const std::span<const int64_t> shape = s.attrs().ints("shape");
  if (!s.has("x")) {
    if (s.has("mask")) refuse("'mask' needs 'x', which is absent");
    s.out("y") = make_type(s.chosen_dtype(KEEL_F32), shape);
    return;
  }
  const Type& x = s.out("y") = s.in("x");
  if (!shape.empty()) s.expect_shape("x", shape);
  if (s.chosen_dtype(x.dtype) != x.dtype) {
    refuse("'dtype': expected it to be empty or the type of 'x', {}, got {}", dtype_name(x.dtype),
           s.attrs().text("dtype"));
  }
  s.expect_broadcast("mask", dims(x));
}

}  // namespace fill

namespace gather {

constexpr const char* kDoc = R"(Picks slices along one axis, as an embedding lookup does.

A negative index counts from the end. One that is still out of range fails the command.)";
constexpr keel_port kInputs[] = {
    Port{"x", kAnyType, "*", "At least one axis."},
    Port{"index", kIndices, "*", "Its first `batch_dims` axes are those of `x`."},
};
constexpr keel_port kOutputs[] = {
    Port{"y", kAnyType, "*", "The axes `x[:axis]`, then `index[batch_dims:]`, then `x[axis+1:]`.", 0, "x"},
};
constexpr keel_attr_spec kAttrs[] = {
    spec::integer("axis", 0, kAnyAxis, "The axis of `x` that is indexed."),
    spec::integer("batch_dims", 0, {0, KEEL_MAX_RANK - 1}, "Leading axes that have their own indices; at most `axis`."),
};

void rule(Signature& s) {
  const std::span<const int64_t> x = dims(s.in("x"));
  const std::span<const int64_t> index = dims(s.in("index"));
  const int32_t axis = resolve_axis(s.attrs().integer("axis"), s.in("x").rank);
  const int64_t batch = s.attrs().integer("batch_dims");
  if (batch > axis || batch > std::ssize(index)) {
    refuse("'batch_dims': expected at most the axis, {}, and the rank of 'index', {}, got {}", axis, index.size(),
           batch);
  }
  std::vector<int64_t> shape(x.begin(), x.begin() + batch);
  shape.insert(shape.end(), index.begin() + batch, index.end());
  s.expect_shape("index", shape);
  shape.insert(shape.begin() + batch, x.begin() + batch, x.begin() + axis);
  shape.insert(shape.end(), x.begin() + axis + 1, x.end());
  s.out("y") = make_type(s.in("x").dtype, shape);
}

}  // namespace gather

namespace scatter {

constexpr const char* kDoc = R"(Writes or adds slices at indices along one axis, in place: the inverse of `gather`.

Updates apply in the row-major order of `index`, so with `set` the last of duplicates stays. `add` sums 16-bit floats
in f32 and rounds once, wraps integers, and refuses bool. A negative index counts from the end. One that is still out
of range fails the command.)";
constexpr keel_port kInputs[] = {
    Port{"index", kIndices, "*", "Any shape."},
    Port{"updates", kAnyType, "*", "The axes `x[:axis]`, then those of `index`, then `x[axis+1:]`."},
};
constexpr keel_port kOutputs[] = {
    Port{"x", kAnyType, "*", "Slices that no index names keep their bytes.", KEEL_PORT_IN_PLACE, "updates"},
};
constexpr keel_attr_spec kAttrs[] = {
    spec::integer("axis", 0, kAnyAxis, "The axis of `x` that is indexed."),
    spec::text("op", "set", "set add", "What an update does to its slice."),
};

void rule(Signature& s) {
  const Type& x = s.out("x");
  if (x.dtype == KEEL_BOOL && s.attrs().text("op") == "add") refuse("'op': expected set for {}, got add", describe(x));
  const std::span<const int64_t> index = dims(s.in("index"));
  std::vector<int64_t> shape(x.shape, x.shape + x.rank);
  const auto axis = shape.erase(shape.begin() + resolve_axis(s.attrs().integer("axis"), x.rank));
  shape.insert(axis, index.begin(), index.end());
  s.expect_shape("updates", shape);
}

}  // namespace scatter

constexpr Operator kMovement[] = {
    {make_schema("fill", fill::kDoc, fill::kInputs, fill::kOutputs, fill::kAttrs), fill::rule},
    {make_schema("gather", gather::kDoc, gather::kInputs, gather::kOutputs, gather::kAttrs), gather::rule},
    {make_schema("scatter", scatter::kDoc, scatter::kInputs, scatter::kOutputs, scatter::kAttrs), scatter::rule},
};

}  // namespace

Family movement_family() { return kMovement; }

}  // namespace keel::schemas
