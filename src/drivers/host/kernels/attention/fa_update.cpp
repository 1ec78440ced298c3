#include <cmath>

#include "drivers/host/kernels/attention/attention.h"

namespace keel::host {
namespace {

constexpr int64_t kRowsAtOnce = 32;
constexpr int64_t kLeastColumns = 64;

// The weights are worked out for several rows at once, so that their exponentials fill vectors.
class FaUpdate final : public Kernel {
 public:
  explicit FaUpdate(const Node& node)
      : simd_(node.simd()),
        count_(node["parts"].size(0)),
        parts_(node.matrix("parts", -1)),
        lse_(node.matrix("lse", 1)),
        y_(node.matrix("y", -1)),
        lse_out_(node.matrix("lse_out", 0)) {
    const int64_t elements = std::max(Grid::kCheap / std::max<int64_t>(count_, 1), kLeastColumns);
    tile_columns_ = std::clamp<int64_t>(y_.columns(), 1, std::min(elements, kChunk));
    tile_rows_ = std::max<int64_t>(elements / (tile_columns_ + 16), 1);
    row_tiles_ = std::max<int64_t>(divide_up(y_.columns(), tile_columns_), 1);
    sums_ = reserve<float>(kRowsAtOnce * tile_columns_, node.lanes());
  }

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t phase) const override {
    return phase == 0 ? divide_up(y_.rows(), tile_rows_) * row_tiles_ : kNoMorePhases;
  }

  void run(const Frame& frame, Tile tile) const override {
    const int64_t column = tile.index % row_tiles_ * tile_columns_;
    const int64_t first = tile.index / row_tiles_ * tile_rows_;
    const int64_t end = std::min(first + tile_rows_, y_.rows());
    for (int64_t row = first; row < end; row += kRowsAtOnce) {
      merge(frame, {row, column, std::min(tile_columns_, y_.columns() - column)}, std::min(kRowsAtOnce, end - row),
            sums_.in(frame, tile.lane));
    }
  }

 private:
  using Column = std::array<float, kRowsAtOnce>;

  // `span`, and the same of the rows after it.
  void merge(const Frame& frame, Span span, int64_t rows, float* sums) const {
    Column spare;
    const auto lse_of = [&](int64_t part) { return lse_.read(frame, {part, span.row, rows}, spare.data()); };
    Column shifts;
    shifts.fill(std::numeric_limits<float>::lowest());
    for (int64_t part = 0; part < count_; ++part) {
      simd_.binary(Binary::max, shifts.data(), lse_of(part), shifts.data(), rows);
    }

    Column totals{};
    Chunk<> widened;
    std::fill_n(sums, rows * span.count, 0.0F);
    for (int64_t part = 0; part < count_; ++part) {
      const float* const lse = lse_of(part);
      Column weights;
      simd_.binary(Binary::sub, lse, shifts.data(), weights.data(), rows);
      simd_.unary(Unary::exp, 1, weights.data(), weights.data(), rows);
      for (int64_t row = 0; row < rows; ++row) {
        if (lse[row] == -INFINITY) continue;
        totals[row] += weights[row];
        const Span source{part * y_.rows() + span.row + row, span.first, span.count};
        float* const sum = sums + row * span.count;
        simd_.blend(parts_.read(frame, source, widened.data()), weights[row], sum, 1, sum, span.count);
      }
    }

    for (int64_t row = 0; row < rows; ++row) {
      const Span target{span.row + row, span.first, span.count};
      float* const y = y_.target(frame, target, widened.data());
      simd_.affine({.scale = totals[row] == 0 ? 0 : 1 / totals[row]}, sums + row * span.count, y, span.count);
      y_.write(frame, target, y);
    }
    if (!lse_out_ || span.first > 0) return;
    simd_.unary(Unary::log, 1, totals.data(), totals.data(), rows);
    simd_.binary(Binary::add, totals.data(), shifts.data(), totals.data(), rows);
    lse_out_.write(frame, {0, span.row, rows}, totals.data());
  }

  const Simd& simd_;
  int64_t count_;
  Matrix parts_;
  Matrix lse_;
  Matrix y_;
  Matrix lse_out_;
  int64_t tile_columns_;
  int64_t tile_rows_;
  int64_t row_tiles_;  // The tiles that one row takes.
  Scratch<float> sums_;
};

}  // namespace

std::unique_ptr<Kernel> make_fa_update(const Node& node) { return std::make_unique<FaUpdate>(node); }

}  // namespace keel::host
