#include "drivers/gpu/operand.h"

#include <algorithm>
#include <numeric>
#include <vector>

namespace keel::gpu {

Operand Operand::sliced(int64_t axis, int64_t start, int64_t end, int64_t step) const {
  if (!*this) return {};
  const View view = slice(layout, {resolve_axis(axis, rank()), start, end, step});
  return {view.layout, {place.buffer, place.memory, place.offset + view.offset}, misaligned};
}

Operand Operand::permuted(std::span<const int64_t> axes) const {
  return *this ? Operand{permute(layout, axes), place, misaligned} : Operand();
}

Operand Operand::swapped(int64_t axis, int64_t other) const {
  if (!*this) return {};
  std::vector<int64_t> axes(rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes[resolve_axis(axis, rank())], axes[resolve_axis(other, rank())]);
  return permuted(axes);
}

Operand Operand::broadcast_to(std::span<const int64_t> sizes) const {
  return *this ? Operand{broadcast(layout, sizes), place, misaligned} : Operand();
}

std::optional<Operand> Operand::reshaped(std::span<const int64_t> sizes) const {
  if (!*this) return Operand();
  const std::optional<Layout> viewed = reshape(layout, make_type(dtype(), sizes));
  if (!viewed) return std::nullopt;
  return Operand{*viewed, place, misaligned};
}

void merge_axes(std::span<Operand> operands) {
  const Layout first = operands[0].layout;
  std::vector<int32_t> order;
  for (int32_t axis = 0; axis < first.type.rank; ++axis) {
    if (first.type.shape[axis] != 1) order.push_back(axis);
  }
  std::ranges::stable_sort(order, std::greater(), [&](int32_t axis) { return std::abs(first.strides[axis]); });
  std::vector<bool> joins(order.size());
  for (size_t i = 1; i < order.size(); ++i) {
    joins[i] = std::ranges::all_of(operands, [&](const Operand& operand) {
      const int64_t* const strides = operand.layout.strides;
      return !operand || strides[order[i - 1]] == strides[order[i]] * first.type.shape[order[i]];
    });
  }
  for (Operand& operand : operands) {
    if (!operand) continue;
    Layout merged{.type = {.dtype = operand.dtype(), .shape = {1}}, .strides = {1}};
    int32_t last = 0;
    for (size_t i = 0; i < order.size(); ++i) {
      if (i > 0 && !joins[i]) merged.type.shape[++last] = 1;
      merged.type.shape[last] *= first.type.shape[order[i]];
      merged.strides[last] = operand.layout.strides[order[i]];
    }
    merged.type.rank = last + 1;
    operand.layout = merged;
  }
}

}  // namespace keel::gpu
