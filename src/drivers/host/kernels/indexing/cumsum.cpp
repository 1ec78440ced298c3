#include "drivers/host/kernels/indexing/axis_lines.h"
#include "drivers/host/kernels/indexing/boxes.h"
#include "drivers/host/kernels/indexing/indexing.h"
#include "drivers/host/simd/indexing.h"

namespace keel::host {
namespace {

constexpr int64_t kScannedPerTile = 32768;
static_assert(kChunk % kScanGroup == 0);

int32_t axis_of(const Node& node) { return resolve_axis(node.attrs().integer("axis"), node["x"].rank()); }

// The port with its axis in the order of the sum.
Operand in_order(const Node& node, const char* port) {
  const Operand operand = node[port];
  if (node.attrs().integer("reverse") == 0) return operand;
  return operand.viewed(slice(operand.layout, {axis_of(node), -1, INT64_MIN, -1}));
}

// Each phase takes every line some steps further, and leaves its sums in scratch for the next.
class Cumsum final : public Kernel {
 public:
  explicit Cumsum(const Node& node)
      : indexing_(indexing_of(node.simd())),
        lines_(AxisLines::best_for(node["x"].layout, 1U << axis_of(node))),
        x_(lines_.matrix(node.simd(), in_order(node, "x"))),
        y_(lines_.matrix(node.simd(), in_order(node, "y"))),
        floats_(is_in(kFloats, x_.dtype())),
        delay_(node.attrs().integer("exclusive")) {
    const Cut columns = Cut::evenly(lines_.width(), kChunk, 16);
    const int64_t step_cost = lines_.is_across() ? columns.longest() + 16 : 1;
    // Many lines side by side leave enough to share out, and then fewer phases are better.
    const int64_t elements = lines_.is_across() ? 2 * kScannedPerTile : kScannedPerTile;
    steps_ = Cut::evenly(lines_.groups() > 0 ? lines_.length() : 0, elements / step_cost, kScanGroup);
    boxes_ = Boxes(lines_.groups(), {steps_.longest(), steps_.step}, columns, kScannedPerTile);
    if (steps_.parts() > 1) carries_ = reserve<int64_t>(lines_.groups() * lines_.width());
  }

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t phase) const override {
    return phase < steps_.parts() ? boxes_.tiles() : kNoMorePhases;
  }

  void run(const Frame& frame, Tile tile) const override {
    const auto [groups, unused, columns] = boxes_[tile.index];
    Interval steps = steps_.part(tile.phase);
    steps.end = std::min(steps.end, lines_.length() - delay_);
    Chunk<int64_t> carries;
    for (int64_t group = groups.first; group < groups.end; ++group) {
      if (scan_whole_line(frame, group)) continue;
      const auto saved = [&, first = columns.first] { return carries_.in(frame) + group * lines_.width() + first; };
      if (tile.phase > 0) {
        std::copy_n(saved(), columns.count(), carries.data());
      } else {
        std::fill_n(carries.data(), columns.count(), 0);
        // Zeros of any type are zero bytes.
        if (delay_ > 0) y_.write_bytes(frame, span_at(group, 0, columns), carries.data());
      }
      lines_.is_across() ? scan_across(frame, group, steps, columns, carries.data())
                         : scan_along(frame, group, steps, carries.data());
      if (tile.phase + 1 < steps_.parts()) std::copy_n(carries.data(), columns.count(), saved());
    }
  }

 private:
  [[nodiscard]] Span span_at(int64_t group, int64_t step, Interval columns) const {
    if (!lines_.is_across()) return {group, step, 1};
    return {group * lines_.length() + step, columns.first, columns.count()};
  }

  // Gives false unless the line is dense f32 and needs one plain call. A short line costs little else.
  bool scan_whole_line(const Frame& frame, int64_t line) const {
    if (lines_.is_across() || delay_ > 0 || steps_.step < steps_.size) return false;
    const float* const x = x_.direct(frame, {line, 0, lines_.length()});
    float* const y = y_.direct(frame, {line, 0, lines_.length()});
    if (!x || !y) return false;
    int64_t carry = 0;
    indexing_.scan_along(KEEL_F32, x, y, lines_.length(), &carry);
    return true;
  }

  void scan_along(const Frame& frame, int64_t line, Interval steps, int64_t* carry) const {
    Chunk<int64_t> spare;
    for_each_chunk({line, steps.first, steps.count()}, [&](Span from) {
      const Span to{line, from.first + delay_, from.count};
      void* const sums = target(frame, to, spare.data());
      indexing_.scan_along(x_.dtype(), read(frame, from, spare.data()), sums, from.count, carry);
      write(frame, to, sums);
    });
  }

  void scan_across(const Frame& frame, int64_t group, Interval steps, Interval columns, int64_t* carries) const {
    Chunk<int64_t> spare[kScanGroup];
    for (int64_t first = steps.first; first < steps.end; first += kScanGroup) {
      const int64_t rows = std::min(kScanGroup, steps.end - first);
      const void* terms[kScanGroup];
      void* sums[kScanGroup];
      for (int64_t i = 0; i < rows; ++i) {
        terms[i] = read(frame, span_at(group, first + i, columns), spare[i].data());
        sums[i] = target(frame, span_at(group, first + i + delay_, columns), spare[i].data());
      }
      indexing_.scan_across(x_.dtype(), terms, sums, rows, carries, columns.count());
      for (int64_t i = 0; i < rows; ++i) write(frame, span_at(group, first + i + delay_, columns), sums[i]);
    }
  }

  // Floats are scanned as f32, and integers as they are stored.
  const void* read(const Frame& frame, Span span, void* spare) const {
    if (floats_) return x_.read(frame, span, static_cast<float*>(spare));
    return x_.read_bytes(frame, span, spare);
  }
  void* target(const Frame& frame, Span span, void* spare) const {
    if (floats_) return y_.target(frame, span, static_cast<float*>(spare));
    return y_.has_dense_rows() ? y_.row(frame, span.row) + span.first * dtype_size(y_.dtype()) : spare;
  }
  void write(const Frame& frame, Span span, const void* sums) const {
    if (floats_) return y_.write(frame, span, static_cast<const float*>(sums));
    if (!y_.has_dense_rows()) y_.write_bytes(frame, span, sums);
  }

  const Indexing& indexing_;
  AxisLines lines_;
  Matrix x_;
  Matrix y_;
  bool floats_;
  int64_t delay_;  // An exclusive sum is the inclusive one, written a step later.
  Cut steps_;
  Boxes boxes_;
  Scratch<int64_t> carries_;
};

}  // namespace

std::unique_ptr<Kernel> make_cumsum(const Node& node) { return std::make_unique<Cumsum>(node); }

}  // namespace keel::host
