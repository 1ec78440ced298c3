// aclnn's calls as functions of tensors. Each adds to its arguments' recipe, and gives a new temporary.
// Operands have one type and broadcast as in NumPy. A number takes the type of the tensor beside it.
#pragma once

#include <limits>

#include "drivers/ascend/operators/recipe.h"

namespace keel::ascend::nn {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// A tensor, or a number that is about to become one.
class Term {
 public:
  Term(const Tensor& tensor) : tensor_(&tensor) {}
  Term(double number) : number_(number) {}
  Term(int64_t number) : number_(number) {}
  Term(int number) : number_(int64_t{number}) {}

  [[nodiscard]] const Tensor* tensor() const { return tensor_; }
  [[nodiscard]] Tensor beside(const Term& other) const;

 private:
  const Tensor* tensor_ = nullptr;
  Scalar number_;
};

// A real number is rounded, or for an integer type truncated and saturated.
Tensor full(Recipe& recipe, keel_dtype dtype, const Shape& shape, Scalar value);
// Whether an integer or bool type has this whole number.
bool holds(keel_dtype dtype, double number);
Tensor arange(Recipe& recipe, keel_dtype dtype, int64_t count, int64_t first = 0, int64_t step = 1);

// aclnnCast leaves open what becomes of a value that the type cannot hold.
Tensor cast(const Tensor& x, keel_dtype dtype);
// As f32, unless it is absent.
Tensor wide(const Tensor& x);

Tensor apply(Call call, const Tensor& x, const std::vector<Argument>& settings = {});
Tensor apply(Call call, const Term& a, const Term& b);
Tensor operator+(const Term& a, const Term& b);
Tensor operator-(const Term& a, const Term& b);
Tensor operator*(const Term& a, const Term& b);
Tensor operator/(const Term& a, const Term& b);
Tensor operator<(const Term& a, const Term& b);
Tensor operator>(const Term& a, const Term& b);
Tensor operator|(const Term& a, const Term& b);
Tensor equal(const Term& a, const Term& b);
Tensor minimum(const Term& a, const Term& b);
Tensor maximum(const Term& a, const Term& b);
Tensor where(const Tensor& condition, const Term& a, const Term& b);
// With `instead` for each NaN.
Tensor without_nan(const Tensor& x, const Term& instead);

// These work along one axis. A reduction keeps it, with size 1.
Tensor flip(const Tensor& x, int64_t axis);
Tensor sum(const Tensor& x, int64_t axis);
Tensor largest(const Tensor& x, int64_t axis);
Tensor smallest(const Tensor& x, int64_t axis);
// As i32: the place of the first true element, or else the size of the axis.
Tensor first_true(const Tensor& mask, int64_t axis);
Tensor running_sum(const Tensor& x, int64_t axis);
Tensor softmax(const Tensor& x, int64_t axis, bool log = false);

struct Sorted {
  Tensor values;
  Tensor places;  // i64.
};
// Equal elements keep their order. bf16 comes back as f32.
Sorted sort(const Tensor& x, int64_t axis, bool descending);
// As i32: how many elements of each ascending row are below each value of that row, or with `or_equal` not above it.
Tensor count_below(const Tensor& ascending, const Tensor& values, bool or_equal);

// `index` has one axis and is in range. `x` has at most eight.
Tensor take(const Tensor& x, int32_t axis, const Tensor& index);
void put(const Tensor& x, int32_t axis, const Tensor& index, const Tensor& slices);
// aclnnIndexAdd may leave the sums in `x` as well.
Tensor add_at(const Tensor& x, int32_t axis, const Tensor& index, const Tensor& slices);
// From each row of a matrix, the elements that the same row of `index` names.
Tensor take_in_rows(const Tensor& x, const Tensor& index);

// Two matrices, or two equal stacks of them.
Tensor matmul(const Tensor& a, const Tensor& b);

Shape broadcast_shapes(Shape a, Shape b);
Shape with_size(const Tensor& x, int64_t axis, int64_t size);

}  // namespace keel::ascend::nn
