#include "drivers/host/kernels/indexing/strided_copy.h"

namespace keel::host {
namespace {

// Strides are in elements.
struct CopyAxis {
  int64_t size = 1;
  int64_t from = 0;
  int64_t to = 0;
};

// Slowest first.
std::vector<CopyAxis> merged_axes(const Layout& from, const Layout& to) {
  std::vector<CopyAxis> axes;
  for (int32_t i = 0; i < to.type.rank; ++i) {
    if (to.type.shape[i] > 1) axes.push_back({to.type.shape[i], from.strides[i], to.strides[i]});
  }
  std::ranges::sort(axes, std::greater(), [](const CopyAxis& axis) { return std::abs(axis.to); });
  std::vector<CopyAxis> merged;
  for (CopyAxis axis : axes) {
    if (!merged.empty() && merged.back().from == axis.from * axis.size && merged.back().to == axis.to * axis.size) {
      axis.size *= merged.back().size;
      merged.pop_back();
    }
    merged.push_back(axis);
  }
  return merged;
}

CopyAxis take_fastest(std::vector<CopyAxis>& axes) {
  if (axes.empty()) return {};
  const CopyAxis axis = axes.back();
  axes.pop_back();
  return axis;
}

// How far apart the source's elements are. An axis that is broadcast gains nothing from being walked early.
int64_t source_distance(const CopyAxis& axis) { return axis.from == 0 ? INT64_MAX : std::abs(axis.from); }

Matrix plane_starts(const Simd& simd, const Operand& operand, const std::vector<CopyAxis>& axes,
                    int64_t CopyAxis::* stride) {
  Layout layout{.type = {.dtype = operand.layout.type.dtype}};
  for (const CopyAxis& axis : axes) {
    layout.type.shape[layout.type.rank] = axis.size;
    layout.strides[layout.type.rank++] = axis.*stride;
  }
  return {simd, operand.viewed({layout}), layout.type.rank};
}

}  // namespace

StridedCopy::StridedCopy(const Simd& simd, const Operand& from, const Operand& to, Reach reach)
    : indexing_(&indexing_of(simd)), bytes_(dense_bytes(to.layout.type)) {
  if (bytes_ == 0) return;
  const int64_t size = dtype_size(to.layout.type.dtype);
  std::vector<CopyAxis> axes = merged_axes(from.layout, to.layout);
  CopyAxis columns = take_fastest(axes);

  // A run that fits in a word moves as one element.
  int64_t word = size;
  if (const int64_t run = columns.size * size; columns.from == 1 && columns.to == 1 && 8 % run == 0) {
    word = run;
    columns = take_fastest(axes);
  }

  const auto nearest = std::ranges::min_element(axes, {}, source_distance);
  const bool transposing = nearest != axes.end() && source_distance(*nearest) < std::abs(columns.from);
  if (transposing) std::rotate(nearest, nearest + 1, axes.end());
  const CopyAxis rows = take_fastest(axes);

  plane_ = {word, rows.size, columns.size, {rows.from * size, columns.from * size}, {rows.to * size, columns.to * size},
            reach};
  from_ = plane_starts(simd, from, axes, &CopyAxis::from);
  to_ = plane_starts(simd, to, axes, &CopyAxis::to);

  // A transposing tile is squarish, so that both sides have long runs. Where the next plane lies between this one's
  // rows, as heads lie between tokens, a tile takes few rows of many planes for the same reason, unless whole
  // lines of later rows are fetched ahead.
  const bool dense = plane_.from.column == word && plane_.to.column == word;
  const int64_t elements = kTileBytes / (dense ? word : std::max<int64_t>(word, 4));
  const bool fetches_rows = dense && reach != Reach::near && columns.size * word >= 4 * kLineBytes;
  const bool interleaved =
      !transposing && !fetches_rows && !axes.empty() && source_distance(axes.back()) < std::abs(rows.from);
  const Cut across =
      Cut::evenly(columns.size, transposing ? elements / std::min<int64_t>(rows.size, 256) : elements, 64);
  const int64_t most_rows = elements / (across.longest() + (transposing ? 0 : 4));
  const Cut down =
      Cut::evenly(rows.size, interleaved ? std::min<int64_t>(most_rows, 32) : balanced_step(rows.size, most_rows),
                  transposing ? 16 : 1);
  boxes_ = Boxes(to_.rows(), down, across, elements);
}

void StridedCopy::run(const Frame& frame, int64_t tile) const {
  const auto [planes, rows, columns] = boxes_[tile];
  const StreamFence fence(plane_.reach);
  PlaneCopy part = plane_;
  part.rows = rows.count();
  part.columns = columns.count();
  const int64_t from = rows.first * part.from.row + columns.first * part.from.column;
  const int64_t to = rows.first * part.to.row + columns.first * part.to.column;
  for (int64_t plane = planes.first; plane < planes.end; ++plane) {
    indexing_->copy(part, from_.row(frame, plane) + from, to_.row(frame, plane) + to);
  }
}

}  // namespace keel::host
