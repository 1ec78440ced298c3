// The operators that copy elements into another shape.
#include "ops/graph/symbols.h"
#include "ops/schemas/axes.h"
#include "ops/schemas/schemas.h"

namespace keel::schemas {
namespace {

constexpr spec::Range kAnySize{0, KEEL_MAX_TENSOR_BYTES};

// Refuses a list whose length is not that of the list `model`.
void expect_as_long(const Signature& s, std::string_view attr, std::string_view model, bool may_be_empty = false) {
  const size_t given = s.attrs().ints(attr).size();
  const size_t expected = s.attrs().ints(model).size();
  if (given != expected && !(may_be_empty && given == 0)) {
    refuse("'{}': expected {} entries like '{}', got {}", attr, expected, model, given);
  }
}

namespace as_strided {

constexpr const char* kDoc = R"(Copies the elements that some sizes and strides pick.

`y[i] = flat(x)[offset + Σ i_k·stride_k]`, where `flat(x)` is `x` in row-major order, whatever its own strides.
Elements may be picked more than once. Reaching past the end of `x` is refused.)";
constexpr keel_port kInputs[] = {
    Port{"x", kAnyType, "*", "Any shape."},
};
constexpr keel_port kOutputs[] = {
    Port{"y", kAnyType, "*", "Its shape is `size`.", 0, "x"},
};
constexpr keel_attr_spec kAttrs[] = {
    spec::required(spec::ints("size", kAnySize, "The shape of `y`.")),
    spec::required(spec::ints("stride", {.minimum = 0}, "In elements, one for each axis of `y`.")),
    spec::integer("offset", 0, kAnySize, "The first element."),
};

void rule(Signature& s) {
  expect_as_long(s, "stride", "size");
  const Type& y = s.out("y") = make_type(s.in("x").dtype, s.attrs().ints("size"));
  check_type(y);
  const int64_t count = open_product(dims(s.in("x")));
  if (count < 0 || element_count(y) == 0) return;
  int64_t room = count - 1 - s.attrs().integer("offset");
  if (room < 0) refuse("'offset': expected one of the {} elements of 'x', got {}", count, s.attrs().integer("offset"));
  for (int32_t axis = 0; axis < y.rank; ++axis) {
    const int64_t steps = y.shape[axis] - 1;
    const int64_t stride = s.attrs().ints("stride")[axis];
    if (steps > 0 && stride > room / steps) {
      refuse("'size' and 'stride': expected them to stay within the {} elements of 'x', got {} steps of {} on axis {}",
             count, steps, stride, axis);
    }
    room -= steps * stride;
  }
}

}  // namespace as_strided

namespace concat {

constexpr const char* kDoc = R"(Joins tensors along one axis.

They have one type and rank, and agree on every other axis. Some may be empty.)";
constexpr keel_port kInputs[] = {
    Port{"x", kAnyType, "*", "One or more, each with at least one axis.", kVariadic},
};
constexpr keel_port kOutputs[] = {
    Port{"y", kAnyType, "*", "Its size on the axis is the sum of theirs."},
};
constexpr keel_attr_spec kAttrs[] = {
    spec::integer("axis", 0, kAnyAxis, "The axis that they are joined along."),
};

void rule(Signature& s) {
  Type y = s.inputs()[0];
  const int32_t axis = resolve_axis(s.attrs().integer("axis"), y.rank);
  for (size_t i = 1; i < s.inputs().size(); ++i) {
    const Type& part = s.inputs()[i];
    Type expected = y;
    expected.shape[axis] = kOpenSize;
    if (!types_agree(part, expected)) {
      refuse("'{}': expected {} like those before it, got {}", s.schema().inputs[i].name, describe(expected),
             describe(part));
    }
    const int64_t joined = y.shape[axis] < 0 || part.shape[axis] < 0 ? kOpenSize : y.shape[axis] + part.shape[axis];
    for (int32_t other = 0; other < y.rank; ++other) {
      if (y.shape[other] == kOpenSize || part.shape[other] >= 0) y.shape[other] = part.shape[other];
    }
    y.shape[axis] = joined;
  }
  s.out("y") = y;
}

}  // namespace concat

namespace slice {

constexpr const char* kDoc = R"(Copies ranges of some axes.

Each is `start:end:step` as Python has it: a negative bound counts from the end, bounds are then clamped to the axis,
and a negative step walks backwards.)";
constexpr keel_port kInputs[] = {
    Port{"x", kAnyType, "*", "Any shape."},
};
constexpr keel_port kOutputs[] = {
    Port{"y", kAnyType, "*", "The elements in all the ranges.", 0, "x"},
};
constexpr keel_attr_spec kAttrs[] = {
    spec::required(spec::ints("starts", {}, "The first index of each range.")),
    spec::required(spec::ints("ends", {}, "The index that each range stops before.")),
    spec::ints("axes", kAnyAxis, "The axis of each range; 0, 1, 2 and so on if empty."),
    spec::ints("steps", {}, "None may be 0; all 1 if empty."),
};

void rule(Signature& s) {
  Type y = s.in("x");
  const std::span<const int64_t> starts = s.attrs().ints("starts");
  const std::span<const int64_t> axes = s.attrs().ints("axes");
  const std::span<const int64_t> steps = s.attrs().ints("steps");
  if (std::ssize(starts) > y.rank) refuse("'starts': expected at most {} entries, got {}", y.rank, starts.size());
  expect_as_long(s, "ends", "starts");
  expect_as_long(s, "axes", "starts", true);
  expect_as_long(s, "steps", "starts", true);
  listed_axes(s, "axes", y.rank);
  for (size_t i = 0; i < starts.size(); ++i) {
    const int64_t step = steps.empty() ? 1 : steps[i];
    if (step == 0) refuse("'steps': expected any numbers but 0");
    y = sliced_type(y, {static_cast<int32_t>(axes.empty() ? i : axes[i]), starts[i], s.attrs().ints("ends")[i], step});
  }
  s.out("y") = y;
}

}  // namespace slice

namespace split {

constexpr const char* kDoc = R"(Cuts a tensor into parts along one axis.

There is one output for each of `sizes`, or else `parts` equal ones.)";
constexpr keel_port kInputs[] = {
    Port{"x", kAnyType, "*", "At least one axis."},
};
constexpr keel_port kOutputs[] = {
    Port{"y", kAnyType, "*", "The parts, in order.", kVariadic, "x"},
};
constexpr keel_attr_spec kAttrs[] = {
    spec::integer("axis", 0, kAnyAxis, "The axis that is cut."),
    spec::ints("sizes", kAnySize, "The parts' sizes on the axis, which sum to that of `x`. Some may be 0."),
    spec::integer("parts", 2, {1, KEEL_MAX_VARIADIC}, "Counts only if `sizes` is empty. It must divide the axis."),
};

void rule(Signature& s) {
  const Type& x = s.in("x");
  const int32_t axis = resolve_axis(s.attrs().integer("axis"), x.rank);
  const int64_t whole = x.shape[axis];
  const std::span<const int64_t> sizes = s.attrs().ints("sizes");
  const int64_t parts = sizes.empty() ? s.attrs().integer("parts") : std::ssize(sizes);
  if (std::ssize(s.outputs()) != parts) {
    refuse("'y': expected the {} outputs that '{}' gives, got {}", parts, sizes.empty() ? "parts" : "sizes",
           s.outputs().size());
  }
  if (sizes.empty() && whole >= 0 && whole % parts != 0) {
    refuse("'parts': expected a number that divides the {} on the axis of 'x', got {}", whole, parts);
  }
  int64_t sum = 0;
  for (const int64_t size : sizes) sum += size;
  if (!sizes.empty() && !sizes_agree(sum, whole)) {
    refuse("'sizes': expected them to sum to the {} on the axis of 'x', got {}", whole, sum);
  }
  for (int64_t i = 0; i < parts; ++i) {
    Type& y = s.outputs()[i] = x;
    y.shape[axis] = !sizes.empty() ? sizes[i] : whole < 0 ? kOpenSize : whole / parts;
  }
}

}  // namespace split

namespace transpose {

constexpr const char* kDoc = R"(Copies a tensor with its axes in another order.

Operators take any strides, so a view does the same with no copy. This is for when the elements must move.)";
constexpr keel_port kInputs[] = {
    Port{"x", kAnyType, "*", "Any shape."},
};
constexpr keel_port kOutputs[] = {
    Port{"y", kAnyType, "*", "Its axis `i` is the axis `perm[i]` of `x`.", 0, "x"},
};
constexpr keel_attr_spec kAttrs[] = {
    spec::ints("perm", kAnyAxis, "Each axis of `x` once. If empty, they are reversed."),
};

void rule(Signature& s) {
  const Type& x = s.in("x");
  const std::span<const int64_t> perm = s.attrs().ints("perm");
  if (!perm.empty() && std::ssize(perm) != x.rank) {
    refuse("'perm': expected the {} axes of 'x', got {}", x.rank, perm.size());
  }
  listed_axes(s, "perm", x.rank);
  Type& y = s.out("y") = x;
  for (int32_t i = 0; i < x.rank; ++i) y.shape[i] = x.shape[resolve_axis(perm.empty() ? -1 - i : perm[i], x.rank)];
}

}  // namespace transpose

constexpr Operator kShapes[] = {
    {make_schema("as_strided", as_strided::kDoc, as_strided::kInputs, as_strided::kOutputs, as_strided::kAttrs),
     as_strided::rule},
    {make_schema("concat", concat::kDoc, concat::kInputs, concat::kOutputs, concat::kAttrs), concat::rule},
    {make_schema("slice", slice::kDoc, slice::kInputs, slice::kOutputs, slice::kAttrs), slice::rule},
    {make_schema("split", split::kDoc, split::kInputs, split::kOutputs, split::kAttrs), split::rule},
    {make_schema("transpose", transpose::kDoc, transpose::kInputs, transpose::kOutputs, transpose::kAttrs),
     transpose::rule},
};

}  // namespace

Family shapes_family() { return kShapes; }

}  // namespace keel::schemas
