#include "drivers/cuda/products/large_product.h"

#include <array>

#include "drivers/cuda/products/cublaslt.h"
#include "drivers/cuda/products/cuts.h"
#include "drivers/cuda/products/gemm.h"
#include "drivers/gpu/operators/products/linear.h"

namespace keel::cuda {
namespace {

using gpu::as_stack;
using gpu::Hint;
using gpu::Operand;

// A kernel of staging.cl, over the elements of `covered`.
void run_staging(gpu::Steps& steps, const char* name, const Operand& covered, int64_t bytes,
                 const std::vector<gpu::Argument>& arguments) {
  const gpu::Kernel kernel{"staging.cl", name};
  const int64_t eights = covered.size(0) * covered.size(1) * divide_up(covered.size(2), 8);
  steps.run(kernel, divide_up(eights, kernel.lanes), {.bytes = static_cast<double>(bytes)}, arguments);
}

// Whether the library can use it where it is, as far as the strides go.
bool has_aligned_rows(const Operand& operand) {
  const auto is_aligned = [&](int32_t axis) {
    return operand.stride(axis) >= 0 && operand.stride(axis) * dtype_size(operand.dtype()) % kGemmAlignment == 0;
  };
  return operand.stride(2) == 1 && is_aligned(1) && operand.stride(1) >= operand.size(2) &&
         operand.stride(1) <= INT32_MAX && (operand.size(0) == 1 || is_aligned(0));
}

struct Range {
  int64_t start;
  int64_t end;
};

template <class Visit>
void for_each_range(int64_t whole, int64_t part, const Visit& visit) {
  for (int64_t start = 0; start < whole; start += part) visit(Range{start, std::min(start + part, whole)});
}

Operand cut(const Operand& operand, int32_t axis, Range range) { return operand.sliced(axis, range.start, range.end); }

// Types and sizes alone decide what arithmetic is done. Layouts decide only what is copied on the way.
class Pieces {
 public:
  Pieces(gpu::Steps& steps, const LargeProduct& product)
      : steps_(steps),
        whole_(product),
        type_(factor_type(product.x.dtype(), product.weight.dtype(), product.may_narrow)),
        terms_(type_ == KEEL_BF16 && product.x.dtype() != KEEL_BF16 && !product.may_narrow ? 3 : 1),
        depth_(product.x.size(2)),
        piece_(piece_of(steps.traits(),
                        {product.y.size(0) * product.siblings, product.y.size(1), product.y.size(2), depth_},
                        {type_, terms_, product.weight.dtype() != type_})),
        library_finishes_(can_library_finish()) {}

  void plan() {
    if (library_finishes_ && whole_.bias) ready_bias();
    for_each_range(whole_.y.size(0), piece_.matrices, [&](Range matrices) {
      for_each_range(whole_.y.size(1), piece_.rows, [&](Range rows) {
        staged_x_ = {};
        for_each_range(whole_.y.size(2), piece_.columns, [&](Range columns) { plan_block(matrices, rows, columns); });
      });
    });
  }

 private:
  // Otherwise it gives f32 sums to a kernel, which adds the rest and rounds.
  [[nodiscard]] bool can_library_finish() const {
    const keel_dtype result = whole_.y.dtype();
    if (terms_ > 1 || (whole_.residual && whole_.residual.dtype() != result)) return false;
    // Some of its kernels round a sum before they add a residual.
    return result == KEEL_F32 || (result == type_ && piece_.depth == depth_ && !whole_.residual &&
                                  (!whole_.bias || whole_.bias.dtype() == result));
  }

  void ready_bias() {
    const Operand bias = whole_.bias;
    if (bias.dtype() == whole_.y.dtype() && bias.stride(2) == 1) return;
    whole_.bias = Room(steps_).take(whole_.y.dtype(), bias.shape());
    convert_matrices(steps_, whole_.bias, bias);
  }

  void stage_weight(const Operand& target, Range matrices, Range columns, Range depths) {
    const auto part = [&](const Operand& operand) { return cut(cut(operand, 0, matrices), 1, columns); };
    if (!whole_.weight_scale) return convert_matrices(steps_, target, cut(part(whole_.weight), 2, depths));
    const int64_t group_depth = depth_ / whole_.weight_scale.size(2);
    run_staging(steps_, "widen_codes", target, target.bytes() + target.count(),
                {as_stack(target), as_stack(part(whole_.weight)), as_stack(part(whole_.weight_scale)),
                 as_stack(part(whole_.weight_zero)), target.size(1), target.size(2), depths.start, Hint{group_depth},
                 Hint{group_depth % 8 == 0}});
  }

  // These rows, over the whole depth. They serve every block beside this one.
  const Operand& staged_x(const Operand& x) {
    if (!staged_x_) {
      staged_x_ = x_room_.take(type_, std::array{x.size(0), x.size(1) * terms_, depth_});
      convert_matrices(steps_, staged_x_, x, terms_);
    }
    return staged_x_;
  }

  void plan_block(Range matrices, Range rows, Range columns) {
    const auto block = [&](const Operand& operand) { return cut(cut(cut(operand, 0, matrices), 1, rows), 2, columns); };
    const Operand x = cut(cut(whole_.x, 0, matrices), 1, rows);
    const Operand weight = cut(cut(whole_.weight, 0, matrices), 1, columns);
    const Operand bias = cut(whole_.bias, 2, columns);
    const Operand residual = block(whole_.residual);
    const Operand y = block(whole_.y);
    const auto is_plain = [](const Operand& operand) {
      return has_aligned_rows(operand) &&
             (operand.size(0) == 1 || operand.stride(0) >= operand.size(1) * operand.stride(1));
    };
    const bool writes_y = library_finishes_ && is_plain(whole_.y);
    const keel_dtype sum_type = library_finishes_ ? y.dtype() : KEEL_F32;
    const Operand sums = writes_y ? y : sum_room_.take(sum_type, std::array{y.size(0), y.size(1) * terms_, y.size(2)});

    Operand addend = library_finishes_ ? residual : Operand();
    if (addend && !is_plain(whole_.residual)) {
      addend = residual_room_.take(sum_type, y.shape());
      steps_.copy(addend, residual);
    }
    const bool x_is_usable = x.dtype() == type_ && has_aligned_rows(whole_.x);
    const bool weight_is_usable =
        weight.dtype() == type_ && (has_aligned_rows(whole_.weight) || has_aligned_rows(whole_.weight.swapped(1, 2)));
    for_each_range(depth_, piece_.depth, [&](Range depths) {
      const std::array shape{y.size(0), y.size(2), depths.end - depths.start};
      const Operand usual_weight{aligned_layout(type_, shape)};
      Gemm gemm{.x = cut(x_is_usable ? x : staged_x(x), 2, depths),
                .weight = weight_is_usable ? cut(weight, 2, depths) : usual_weight,
                .bias = library_finishes_ && depths.end == depth_ ? bias : Operand(),
                .addend = depths.start == 0 ? addend : sums,
                .y = sums};
      const cublasLtMatmulAlgo_t algorithm = gemms_.choose(gemm, piece_.matrices);
      if (!weight_is_usable || !gemms_.suits(algorithm, gemm)) {
        gemm.weight = weight_room_.take(type_, shape);
        stage_weight(gemm.weight, matrices, columns, depths);
        if (!gemms_.suits(algorithm, gemm)) gemm.x = cut(staged_x(x), 2, depths);
      }
      gemms_.add(algorithm, gemm);
    });

    if (writes_y) return;
    if (library_finishes_) return steps_.copy(y, sums);
    run_staging(steps_, "finish_sums", y, sums.bytes() + residual.bytes() + y.bytes(),
                {as_stack(y), as_stack(sums), as_stack(bias), as_stack(residual), y.size(0), y.size(1), y.size(2),
                 gpu::Fixed{terms_}});
  }

  gpu::Steps& steps_;
  LargeProduct whole_;
  keel_dtype type_;
  int64_t terms_;
  int64_t depth_;
  Extents piece_;
  bool library_finishes_;
  Gemms gemms_{steps_};
  Room x_room_{steps_};
  Room weight_room_{steps_};
  Room residual_room_{steps_};
  Room sum_room_{steps_};
  Operand staged_x_;
};

}  // namespace

bool is_large(int64_t matrices, int64_t rows, int64_t columns, int64_t depth) {
  constexpr int64_t kFewRows = 16;
  constexpr int64_t kLeastSide = 16;
  constexpr int64_t kLeastMultiplies = 1 << 24;
  return rows > kFewRows && std::min(columns, depth) >= kLeastSide &&
         matrices * rows * columns >= divide_up(kLeastMultiplies, depth) && cublaslt().loaded();
}

// With bf16 weights, an x of another type is rounded or else split.
keel_dtype factor_type(keel_dtype x, keel_dtype weight, bool may_narrow) {
  if (x == KEEL_F16 && weight == KEEL_F16) return KEEL_F16;
  return may_narrow || weight == KEEL_BF16 ? KEEL_BF16 : KEEL_F32;
}

void plan_large_product(gpu::Steps& steps, const LargeProduct& product) { Pieces(steps, product).plan(); }

void convert_matrices(gpu::Steps& steps, const Operand& target, const Operand& source, int64_t terms) {
  if (target.dtype() == source.dtype()) return steps.copy(target, source);
  run_staging(steps, "convert_matrices", source, target.bytes() + source.bytes(),
              {as_stack(target), as_stack(source), source.size(0), source.size(1), source.size(2), gpu::Fixed{terms}});
}

}  // namespace keel::cuda
