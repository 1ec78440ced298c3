#include <utility>

#include "drivers/host/kernels/indexing/axis_lines.h"
#include "drivers/host/kernels/indexing/boxes.h"
#include "drivers/host/kernels/indexing/indexing.h"
#include "drivers/host/simd/indexing.h"

namespace keel::host {
namespace {

// A line is folded in stretches of this length, whose results are then taken in order, and summed in f64. So the bits
// depend on neither the strides nor how stretches are dealt out to tiles.
constexpr int64_t kStretch = 512;
constexpr int64_t kTileElements = 65536;

constexpr std::pair<std::string_view, Fold> kFolds[] = {{"sum", Fold::sum},    {"mean", Fold::sum},
                                                        {"max", Fold::max},    {"min", Fold::min},
                                                        {"argmax", Fold::max}, {"argmin", Fold::min}};

uint32_t reduced_axes(const Node& node) {
  const int32_t rank = node["x"].rank();
  uint32_t axes = 0;
  for (const int64_t axis : node.attrs().ints("axes")) axes |= 1U << resolve_axis(axis, rank);
  return axes != 0 ? axes : (1U << rank) - 1;
}

// The result of a line's stretches so far.
class Total {
 public:
  explicit Total(Fold op) : op_(op) {}

  // Gives whether the stretch has the line's extreme so far.
  bool add(float stretch) {
    const bool first = std::exchange(empty_, false);
    if (op_ == Fold::sum) {
      value_ = first ? stretch : value_ + stretch;
      return false;
    }
    const bool stays = std::isnan(value_) || (op_ == Fold::max ? stretch <= value_ : stretch >= value_);
    if (!first && stays) return false;
    value_ = stretch;
    return true;
  }

  [[nodiscard]] float value() const { return static_cast<float>(value_); }

 private:
  Fold op_;
  bool empty_ = true;
  double value_ = 0;
};

// Phase 0 folds stretches. If a tile does not see all of a line, it leaves their results for phase 1.
class Reduce final : public Kernel {
 public:
  explicit Reduce(const Node& node)
      : simd_(node.simd()),
        indexing_(indexing_of(simd_)),
        op_(*look_up(kFolds, node.attrs().text("op"))),
        mean_(node.attrs().text("op") == "mean"),
        positions_(node.attrs().text("op").starts_with("arg")),
        lines_(AxisLines::best_for(node["x"].layout, reduced_axes(node))),
        x_(lines_.matrix(simd_, node["x"])),
        y_(node.matrix("y", 0)),
        stretches_(divide_up(lines_.length(), kStretch)) {
    const Cut columns = Cut::evenly(lines_.width(), lines_.length() > kStretch / 2 ? kChunk / 2 : kChunk, 32);
    const int64_t step_cost = lines_.is_across() ? columns.longest() + 16 : 1;
    const Cut steps = Cut::evenly(std::max<int64_t>(lines_.length(), 1), kTileElements / step_cost, kStretch);
    const int64_t groups = std::min(kTileElements / (steps.longest() * step_cost + 64), kChunk);
    boxes_ = Boxes(Cut::evenly(lines_.groups(), groups), steps, columns);
    split_ = lines_.is_across() ? stretches_ > 1 : steps.parts() > 1;
    if (!split_) return;
    results_ = Cut::evenly(y_.columns(), std::min(Grid::kCostly / stretches_, kChunk));
    partial_values_ = reserve<float>(y_.columns() * stretches_);
    partial_places_ = reserve<int32_t>(positions_ ? y_.columns() * stretches_ : 0);
  }

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t phase) const override {
    if (phase == 0) return boxes_.tiles();
    return phase == 1 && split_ ? results_.parts() : kNoMorePhases;
  }

  void run(const Frame& frame, Tile tile) const override {
    if (tile.phase == 1) return merge(frame, results_.part(tile.index));
    const auto [groups, steps, columns] = boxes_[tile.index];
    if (!lines_.is_across()) return run_along(frame, groups, {steps.first, std::min(steps.end, lines_.length())});
    for (int64_t group = groups.first; group < groups.end; ++group) {
      for (int64_t first = steps.first; first < steps.end; first += kStretch) {
        run_across(frame, group, {first, std::min(first + kStretch, steps.end)}, columns);
      }
    }
  }

 private:
  [[nodiscard]] int64_t partial_index(int64_t group, int64_t step, int64_t column) const {
    return (group * stretches_ + step / kStretch) * lines_.width() + column;
  }

  void run_along(const Frame& frame, Interval lines, Interval steps) const {
    Chunk<> values;
    Chunk<int32_t> places;
    Chunk<> spare;
    for (int64_t line = lines.first; line < lines.end; ++line) {
      Total total(op_);
      Span best{line, 0, 0};
      for (int64_t first = steps.first; first < steps.end; first += kStretch) {
        const Span span{line, first, std::min(kStretch, steps.end - first)};
        const float value = indexing_.fold_along(op_, x_.read(frame, span, spare.data()), span.count);
        if (total.add(value)) best = span;
        if (split_) partial_values_.in(frame)[partial_index(line, first, 0)] = value;
      }
      values.items[line - lines.first] = total.value();
      if (!positions_) continue;
      // No other stretch of this tile can have the extreme of the whole line.
      const auto place = static_cast<int32_t>(best.first + find(x_.read(frame, best, spare.data()), total, best.count));
      (split_ ? partial_places_.in(frame)[partial_index(line, best.first, 0)] : places.items[line - lines.first]) =
          place;
    }
    if (!split_) finish(frame, lines, values.data(), places.data());
  }

  [[nodiscard]] int64_t find(const float* x, const Total& total, int64_t count) const {
    if (!std::isnan(total.value())) return simd_.find(x, total.value(), count);
    return std::find_if(x, x + count, [](float value) { return std::isnan(value); }) - x;
  }

  void run_across(const Frame& frame, int64_t group, Interval steps, Interval columns) const {
    Chunk<> own_values;
    Chunk<int32_t> own_places;
    const int64_t partial = partial_index(group, steps.first, columns.first);
    float* const values = split_ ? partial_values_.in(frame) + partial : own_values.data();
    int32_t* const places = split_ && positions_ ? partial_places_.in(frame) + partial : own_places.data();
    const Span first{group * lines_.length() + steps.first, columns.first, columns.count()};
    if (positions_) {
      track_rows(frame, first, steps, values, places);
    } else if (const float* const folded = fold_rows(frame, first, steps.count(), 0, 1, values); folded != values) {
      std::copy_n(folded, first.count, values);
    }
    const int64_t line = group * lines_.width();
    if (!split_) finish(frame, {line + columns.first, line + columns.end}, values, places);
  }

  void track_rows(const Frame& frame, Span row, Interval steps, float* values, int32_t* places) const {
    Chunk<> spare;
    x_.copy_out(frame, row, values);
    std::fill_n(places, row.count, static_cast<int32_t>(steps.first));
    for (int64_t step = steps.first + 1; step < steps.end; ++step) {
      ++row.row;
      indexing_.track_extremes(op_, x_.read(frame, row, spare.data()), static_cast<int32_t>(step), values, places,
                               row.count);
    }
  }

  // Folds the rows `way`, `way + ways` and so on of a stretch, as fold_along would. The result is in x or in `spare`.
  const float* fold_rows(const Frame& frame, Span first, int64_t count, int64_t way, int64_t ways, float* spare) const {
    if (ways == fold_ways(count)) return fold_way(frame, first, count, way, ways, spare);
    Chunk<> upper;
    const float* const halves[] = {fold_rows(frame, first, count, way, 2 * ways, spare),
                                   fold_rows(frame, first, count, way + ways, 2 * ways, upper.data())};
    indexing_.fold_across(op_, halves, 2, spare, first.count);
    return spare;
  }

  // Inlined, its buffers would be on the stack at each level of the recursion.
  [[gnu::noinline]] const float* fold_way(const Frame& frame, Span first, int64_t count, int64_t way, int64_t ways,
                                          float* spare) const {
    Chunk<> widened[kFoldRun];
    if (way + ways >= count) return x_.read(frame, {first.row + way, first.first, first.count}, spare);
    for (int64_t step = way; step < count;) {
      const float* rows[kFoldRun + 1];
      const bool has_earlier_runs = step > way;
      int64_t taken = 0;
      for (; taken < kFoldRun && step < count; ++taken, step += ways) {
        rows[taken] = x_.read(frame, {first.row + step, first.first, first.count}, widened[taken].data());
      }
      if (has_earlier_runs) rows[taken++] = spare;
      indexing_.fold_across(op_, rows, taken, spare, first.count);
    }
    return spare;
  }

  void merge(const Frame& frame, Interval lines) const {
    Chunk<> values;
    Chunk<int32_t> places;
    for (int64_t line = lines.first; line < lines.end; ++line) {
      Total total(op_);
      int64_t best = partial_index(line / lines_.width(), 0, line % lines_.width());
      for (int64_t stretch = 0, at = best; stretch < stretches_; ++stretch, at += lines_.width()) {
        if (total.add(partial_values_.in(frame)[at])) best = at;
      }
      values.items[line - lines.first] = total.value();
      if (positions_) places.items[line - lines.first] = partial_places_.in(frame)[best];
    }
    finish(frame, lines, values.data(), places.data());
  }

  void finish(const Frame& frame, Interval lines, float* values, const int32_t* places) const {
    const Span span{0, lines.first, lines.count()};
    if (positions_) return y_.write_bytes(frame, span, places);
    if (mean_) {
      Chunk<> lengths;
      std::fill_n(lengths.data(), span.count, static_cast<float>(lines_.length()));
      simd_.binary(Binary::div, values, lengths.data(), values, span.count);
    }
    y_.write(frame, span, values);
  }

  const Simd& simd_;
  const Indexing& indexing_;
  Fold op_;
  bool mean_;
  bool positions_;
  AxisLines lines_;
  Matrix x_;
  Matrix y_;
  int64_t stretches_;
  Boxes boxes_;
  bool split_;
  Cut results_;
  Scratch<float> partial_values_;
  Scratch<int32_t> partial_places_;
};

}  // namespace

std::unique_ptr<Kernel> make_reduce(const Node& node) { return std::make_unique<Reduce>(node); }

}  // namespace keel::host
