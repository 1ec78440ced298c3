#include "drivers/host/kernels/indexing/axis_lines.h"

#include <bit>

namespace keel::host {

AxisLines::AxisLines(const Layout& x, uint32_t axes, int32_t first_inner) {
  const auto take = [&](int64_t& count, bool along, int32_t first, int32_t end) {
    for (int32_t axis = first; axis < end; ++axis) {
      if (((axes >> axis & 1) != 0) != along) continue;
      order_.push_back(axis);
      count *= x.type.shape[axis];
    }
    return static_cast<int32_t>(order_.size());
  };
  first_along_ = take(groups_, false, 0, first_inner);
  first_across_ = take(length_, true, 0, x.type.rank);
  take(width_, false, first_inner, x.type.rank);
}

AxisLines AxisLines::best_for(const Layout& x, uint32_t axes, bool joins_steps) {
  constexpr int64_t kFewestLines = 8;
  constexpr int64_t kShortLine = 8;
  AxisLines across(x, axes, static_cast<int32_t>(std::bit_width(axes)));
  if (across.width_ == 1) across = AxisLines(x, axes, 0);
  if (across.width_ == 1 || element_count(x.type) == 0) return along(x, axes);

  const Layout ordered = permute(x, across.order_);
  const int64_t step = std::abs(Axes(ordered, across.first_along_, across.first_across_).stride());
  const int64_t gap = std::abs(Axes(ordered, across.first_across_, x.type.rank).stride());
  const bool interleaved = gap == dtype_size(x.type.dtype) && step == gap * across.width_;
  const bool better =
      across.width_ < kFewestLines ? joins_steps && interleaved : across.length_ < kShortLine || gap < step;
  return better ? across : along(x, axes);
}

Matrix AxisLines::matrix(const Simd& simd, const Operand& operand) const {
  return {simd, operand.viewed({permute(operand.layout, order_)}), is_across() ? first_across_ : first_along_};
}

}  // namespace keel::host
