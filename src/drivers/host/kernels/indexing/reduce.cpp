#include "drivers/host/kernels/indexing/axis_lines.h"
#include "drivers/host/kernels/indexing/boxes.h"
#include "drivers/host/kernels/indexing/indexing.h"
#include "drivers/host/kernels/indexing/line_total.h"

namespace keel::host {
namespace {

// A line is folded in stretches of this length, whose results are then taken in order, and summed in f64. So the bits
// depend on neither the strides nor how stretches are dealt out to tiles.
constexpr int64_t kFoldSteps = 512;
constexpr int64_t kReducedPerTile = 65536;
constexpr int64_t kGatheredElements = 32 * kFoldSteps;
static_assert(kChunk % kFoldSteps == 0 && kChunk <= kWidestFold);

constexpr std::pair<std::string_view, Fold> kFolds[] = {{"sum", Fold::sum},    {"mean", Fold::sum},
                                                        {"max", Fold::max},    {"min", Fold::min},
                                                        {"argmax", Fold::max}, {"argmin", Fold::min}};

uint32_t reduced_axes(const Node& node) {
  const int32_t rank = node["x"].rank();
  uint32_t axes = 0;
  for (const int64_t axis : node.attrs().ints("axes")) axes |= 1U << resolve_axis(axis, rank);
  return axes != 0 ? axes : (1U << rank) - 1;
}

// Phase 0 folds stretches. If a tile does not see all of a line, it leaves their results for phase 1.
class Reduce final : public Kernel {
 public:
  explicit Reduce(const Node& node)
      : simd_(node.simd()),
        indexing_(indexing_of(simd_)),
        op_(*look_up(kFolds, node.attrs().text("op"))),
        mean_(node.attrs().text("op") == "mean"),
        positions_(node.attrs().text("op").starts_with("arg")),
        lines_(AxisLines::best_for(node["x"].layout, reduced_axes(node), !positions_)),
        x_(lines_.matrix(simd_, node["x"])),
        y_(node.matrix("y", 0)),
        stretches_(divide_up(lines_.length(), kFoldSteps)),
        in_place_(x_.has_dense_rows() && (op_ == Fold::sum || x_.dtype() == KEEL_F32)),
        in_blocks_(in_place_ && x_.row_axes().is_even()),
        gathered_(reserve<float>(lines_.is_across() && !in_blocks_ ? kGatheredElements : 0, node.lanes())) {
    const Cut columns = Cut::evenly(lines_.width(), lines_.length() > kFoldSteps / 2 ? kChunk / 2 : kChunk, 32);
    const int64_t step_cost = lines_.is_across() ? columns.longest() + (in_blocks_ && !positions_ ? 0 : 16) : 1;
    const Cut steps = Cut::evenly(std::max<int64_t>(lines_.length(), 1), kReducedPerTile / step_cost, kFoldSteps);
    const int64_t groups = std::min(kReducedPerTile / (steps.longest() * step_cost + 64), kChunk);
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
      for (int64_t first = steps.first; first < steps.end; first += kFoldSteps) {
        run_across(frame, group, {first, std::min(first + kFoldSteps, steps.end)}, columns, tile.lane);
      }
    }
  }

 private:
  [[nodiscard]] int64_t partial_index(int64_t group, int64_t step, int64_t column) const {
    return (group * stretches_ + step / kFoldSteps) * lines_.width() + column;
  }

  void run_along(const Frame& frame, Interval lines, Interval steps) const {
    Chunk<> values;
    Chunk<int32_t> places;
    const bool at_once = in_blocks_ && stretches_ == 1;
    if (at_once) {
      const FoldBlock block{x_.dtype(), x_.row(frame, lines.first), x_.row_axes().stride(), lines.count(),
                            steps.count()};
      indexing_.fold_along(op_, block, values.data());
    }
    for (int64_t i = 0; i < lines.count() && (positions_ || !at_once); ++i) {
      Span span{lines.first + i, steps.first, steps.count()};
      if (!at_once) values.items[i] = fold_line(frame, span);
      if (!positions_) continue;
      // No other stretch of this tile can have the extreme of the whole line.
      int32_t& place = split_ ? partial_places_.in(frame)[partial_index(span.row, span.first, 0)] : places.items[i];
      place = static_cast<int32_t>(span.first + find(frame, span, values.items[i]));
    }
    if (!split_) finish(frame, lines, values.data(), places.data());
  }

  // For an extreme, it narrows `span` to the first stretch that has it.
  float fold_line(const Frame& frame, Span& span) const {
    const Span whole = span;
    float own[kReducedPerTile / kFoldSteps];
    float* const results = split_ ? partial_values_.in(frame) + partial_index(span.row, span.first, 0) : own;
    if (!in_place_) {
      Chunk<> spare;
      for_each_chunk(whole, [&](Span part) {
        fold_stretches(KEEL_F32, x_.read(frame, part, spare.data()), part.count,
                       results + (part.first - whole.first) / kFoldSteps);
      });
    } else if (whole.count > 0) {
      fold_stretches(x_.dtype(), x_.read_bytes(frame, whole, nullptr), whole.count, results);
    }
    LineTotal total(op_);
    for (int64_t done = 0; done < whole.count; done += kFoldSteps) {
      if (total.add(results[done / kFoldSteps]))
        span = {whole.row, whole.first + done, std::min(kFoldSteps, whole.count - done)};
    }
    return total.value();
  }

  void fold_stretches(keel_dtype dtype, const void* x, int64_t count, float* results) const {
    const auto* const first = static_cast<const std::byte*>(x);
    const int64_t stride = kFoldSteps * dtype_size(dtype);
    const int64_t whole = count / kFoldSteps;
    if (whole > 0) indexing_.fold_along(op_, {dtype, first, stride, whole, kFoldSteps}, results);
    if (count % kFoldSteps > 0)
      indexing_.fold_along(op_, {dtype, first + whole * stride, 0, 1, count % kFoldSteps}, results + whole);
  }

  [[nodiscard]] int64_t find(const Frame& frame, Span stretch, float value) const {
    Chunk<> spare;
    const float* const x = x_.read(frame, stretch, spare.data());
    if (!std::isnan(value)) return simd_.find(x, value, stretch.count);
    return std::find_if(x, x + stretch.count, [](float element) { return std::isnan(element); }) - x;
  }

  void run_across(const Frame& frame, int64_t group, Interval steps, Interval columns, int32_t lane) const {
    Chunk<> own_values;
    Chunk<int32_t> own_places;
    const int64_t partial = partial_index(group, steps.first, columns.first);
    float* const values = split_ ? partial_values_.in(frame) + partial : own_values.data();
    int32_t* const places = split_ && positions_ ? partial_places_.in(frame) + partial : own_places.data();
    const Span first{group * lines_.length() + steps.first, columns.first, columns.count()};
    if (positions_) {
      track_rows(frame, first, steps, values, places);
    } else {
      fold_rows(frame, first, steps.count(), gathered_.in(frame, lane), values);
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

  void fold_rows(const Frame& frame, Span first, int64_t rows, float* gathered, float* values) const {
    if (in_blocks_) {
      const FoldBlock block{x_.dtype(), x_.read_bytes(frame, first, nullptr), x_.row_axes().stride(), rows,
                            first.count};
      return indexing_.fold_across(op_, block, values);
    }
    const Cut columns = Cut::evenly(first.count, kGatheredElements / rows, 32);
    for (int64_t index = 0; index < columns.parts(); ++index) {
      const Interval part = columns.part(index);
      for (int64_t row = 0; row < rows; ++row) {
        x_.copy_out(frame, {first.row + row, first.first + part.first, part.count()}, gathered + row * part.count());
      }
      const int64_t stride = part.count() * dtype_size(KEEL_F32);
      indexing_.fold_across(op_, {KEEL_F32, reinterpret_cast<std::byte*>(gathered), stride, rows, part.count()},
                            values + part.first);
    }
  }

  void merge(const Frame& frame, Interval lines) const {
    Chunk<> values;
    Chunk<int32_t> places;
    for (int64_t line = lines.first; line < lines.end; ++line) {
      LineTotal total(op_);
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
  bool in_place_;   // The vector code can read a row of x as it is stored.
  bool in_blocks_;  // And many rows at once.
  Scratch<float> gathered_;
  Boxes boxes_;
  bool split_;
  Cut results_;
  Scratch<float> partial_values_;
  Scratch<int32_t> partial_places_;
};

}  // namespace

std::unique_ptr<Kernel> make_reduce(const Node& node) { return std::make_unique<Reduce>(node); }

}  // namespace keel::host
