#include "drivers/host/kernels/indexing/axis_lines.h"
#include "drivers/host/kernels/indexing/boxes.h"
#include "drivers/host/kernels/indexing/indexing.h"
#include "drivers/host/kernels/indexing/ranker.h"

namespace keel::host {
namespace {

constexpr int64_t kRankedPerTile = 65536;
constexpr int64_t kWinnerCost = 128;  // In elements that lose.

Matrix lines_of(const Node& node, const char* port) {
  const Operand operand = node[port];
  const int32_t axis = resolve_axis(node.attrs().integer("axis"), operand.rank());
  return AxisLines::along(operand.layout, 1U << axis).matrix(node.simd(), operand);
}

// A long line is ranked in pieces, and then a second phase ranks the pieces' winners.
class TopK final : public Kernel {
 public:
  explicit TopK(const Node& node)
      : indexing_(indexing_of(node.simd())),
        order_{.smallest_first = node.attrs().integer("largest") == 0,
               .nan_first = node.attrs().integer("largest") != 0},
        x_(lines_of(node, "x")),
        values_(lines_of(node, "values")),
        index_(lines_of(node, "index")),
        k_(values_.columns()) {
    if (k_ == 0 || x_.rows() == 0) return;
    pieces_ = Cut::evenly(x_.columns(), std::max(kRankedPerTile * 3 / 4, 32 * k_));
    const int64_t lines_per_tile = kRankedPerTile / (pieces_.longest() + kWinnerCost * (k_ + 2));
    boxes_ = Boxes(Cut::evenly(x_.rows(), lines_per_tile), pieces_, {1, 1});
    capacity_ = std::max(pieces_.longest(), winners_per_line());
    widened_ = reserve<float>(pieces_.longest(), node.lanes());
    room_ = reserve<RankEntry>(Ranker::room_for(capacity_), node.lanes());
    if (is_split()) winners_ = reserve<RankEntry>(x_.rows() * winners_per_line());
  }

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t phase) const override {
    if (phase == 0) return boxes_.tiles();
    return phase == 1 && is_split() ? x_.rows() : kNoMorePhases;
  }

  void run(const Frame& frame, Tile tile) const override {
    Ranker ranker(indexing_, order_, room_.in(frame, tile.lane), capacity_);
    if (tile.phase == 1) return write(frame, tile.index, ranker.best(winners_of(frame, tile.index), k_));
    const auto [lines, piece, unused] = boxes_[tile.index];
    for (int64_t line = lines.first; line < lines.end; ++line) {
      const float* const x = x_.read(frame, {line, piece.first, piece.count()}, widened_.in(frame, tile.lane));
      const std::span<const RankEntry> best = ranker.best(x, piece.count(), k_, piece.first);
      if (is_split()) {
        std::ranges::copy(best, &winners_of(frame, line)[piece.first / pieces_.step * k_]);
      } else {
        write(frame, line, best);
      }
    }
  }

 private:
  [[nodiscard]] bool is_split() const { return pieces_.parts() > 1; }
  [[nodiscard]] int64_t winners_per_line() const {
    const int64_t last = pieces_.parts() - 1;
    return last * k_ + std::min(k_, pieces_.part(last).count());
  }
  [[nodiscard]] std::span<RankEntry> winners_of(const Frame& frame, int64_t line) const {
    return {winners_.in(frame) + line * winners_per_line(), static_cast<size_t>(winners_per_line())};
  }

  void write(const Frame& frame, int64_t line, std::span<const RankEntry> best) const {
    for_each_chunk({line, 0, k_}, [&](Span span) {
      Chunk<> spare;
      Chunk<int32_t> indices;
      float* const values = values_.target(frame, span, spare.data());
      for (int64_t i = 0; i < span.count; ++i) {
        const RankEntry entry = best[span.first + i];
        indices.items[i] = index_of(entry);
        values[i] = order_.smallest_first ? -value_of(entry) : value_of(entry);
        // An entry has lost the sign of a zero and the bits of a NaN.
        if (values[i] == 0 || std::isnan(values[i]))
          values[i] = *x_.read(frame, {line, index_of(entry), 1}, values + i);
      }
      values_.write(frame, span, values);
      index_.write_bytes(frame, span, indices.data());
    });
  }

  const Indexing& indexing_;
  RankOrder order_;
  Matrix x_;
  Matrix values_;
  Matrix index_;
  int64_t k_;
  Cut pieces_;
  Boxes boxes_;
  int64_t capacity_ = 0;
  Scratch<float> widened_;
  Scratch<RankEntry> room_;
  Scratch<RankEntry> winners_;
};

}  // namespace

std::unique_ptr<Kernel> make_top_k(const Node& node) { return std::make_unique<TopK>(node); }

}  // namespace keel::host
