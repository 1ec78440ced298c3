#include <cmath>

#include "drivers/host/kernels/attention/attention.h"
#include "drivers/host/simd/attention.h"

namespace keel::host {
namespace {

constexpr int64_t kMostRows = 128;
constexpr int64_t kPartsAtOnce = 8;
constexpr int64_t kLeastColumns = 64;

// The weights are worked out for several rows at once, so that their exponentials fill vectors.
class FaUpdate final : public Kernel {
 public:
  explicit FaUpdate(const Node& node)
      : simd_(node.simd()),
        math_(attention_of(simd_)),
        count_(node["parts"].size(0)),
        parts_(node.matrix("parts", -1)),
        lse_(node.matrix("lse", 1)),
        y_(node.matrix("y", -1)),
        lse_out_(node.matrix("lse_out", 0)) {
    const int64_t elements = std::max(Grid::kCheap / std::max<int64_t>(count_, 1), kLeastColumns);
    tile_columns_ = std::clamp<int64_t>(y_.columns(), 1, std::min(elements, kChunk));
    tile_rows_ = std::clamp<int64_t>(elements / tile_columns_, 1, kMostRows);
    row_tiles_ = std::max<int64_t>(divide_up(y_.columns(), tile_columns_), 1);
    sums_ = reserve<float>(tile_rows_ * tile_columns_, node.lanes());
  }

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t phase) const override {
    return phase == 0 ? divide_up(y_.rows(), tile_rows_) * row_tiles_ : kNoMorePhases;
  }

  void run(const Frame& frame, Tile tile) const override {
    const int64_t column = tile.index % row_tiles_ * tile_columns_;
    const int64_t first = tile.index / row_tiles_ * tile_rows_;
    merge(frame, {first, column, std::min(tile_columns_, y_.columns() - column)},
          std::min(tile_rows_, y_.rows() - first), sums_.in(frame, tile.lane));
  }

 private:
  using Column = std::array<float, kMostRows>;

  // Of the rows from `first` on.
  struct Denominators {
    int64_t first;
    int64_t rows;
    Column shifts;
    Column sums;
  };

  // Gives e^(lse − shift) in `powers`, and returns lse.
  const float* exponentiate(const Frame& frame, int64_t part, const Denominators& below, Column& spare,
                            Column& powers) const {
    const float* const lse = lse_.read(frame, {part, below.first, below.rows}, spare.data());
    simd_.binary(Binary::sub, lse, below.shifts.data(), powers.data(), below.rows);
    simd_.unary(Unary::exp, 1, powers.data(), powers.data(), below.rows);
    return lse;
  }

  [[nodiscard]] Denominators denominators(const Frame& frame, int64_t first, int64_t rows) const {
    Denominators below{first, rows};
    below.shifts.fill(std::numeric_limits<float>::lowest());
    Column spare;
    Column powers;
    for (int64_t part = 0; part < count_; ++part) {
      const float* const lse = lse_.read(frame, {part, first, rows}, spare.data());
      simd_.binary(Binary::max, below.shifts.data(), lse, below.shifts.data(), rows);
    }
    for (int64_t part = 0; part < count_; ++part) {
      exponentiate(frame, part, below, spare, powers);
      simd_.binary(Binary::add, below.sums.data(), powers.data(), below.sums.data(), rows);
    }
    return below;
  }

  // Adds a few parts, from `first` on, to `span` of y and the same of the rows after it.
  void add_parts(const Frame& frame, int64_t first, Span span, const Denominators& below, float* sums,
                 int64_t stride) const {
    const int64_t parts = std::min(kPartsAtOnce, count_ - first);
    Mixture::Part all[kPartsAtOnce];
    Column spare_lse[kPartsAtOnce];
    Column weights[kPartsAtOnce];
    for (int64_t i = 0; i < parts; ++i) {
      all[i] = {nullptr, exponentiate(frame, first + i, below, spare_lse[i], weights[i]), weights[i].data()};
      simd_.binary(Binary::div, weights[i].data(), below.sums.data(), weights[i].data(), below.rows);
    }

    const int64_t rows = parts_.has_dense_rows() && parts_.row_axes().is_even() ? below.rows : 1;
    Chunk<> spare[kPartsAtOnce];
    for (int64_t row = 0; row < below.rows; row += rows) {
      Mixture::Part some[kPartsAtOnce];
      for (int64_t i = 0; i < parts; ++i) {
        const Span source{(first + i) * y_.rows() + span.row + row, span.first, span.count};
        some[i] = {parts_.read_bytes(frame, source, spare[i].data()), all[i].lse + row, all[i].weights + row};
      }
      math_.mix({.parts = std::span(some).first(parts),
                 .dtype = parts_.dtype(),
                 .part_stride = parts_.row_axes().stride(),
                 .rows = rows,
                 .width = span.count,
                 .y = sums + row * stride,
                 .y_stride = stride,
                 .accumulate = first > 0});
    }
  }

  void merge(const Frame& frame, Span span, int64_t rows, float* sums) const {
    Denominators below = denominators(frame, span.row, rows);
    float* const y = y_.row_axes().is_even() ? y_.direct(frame, span) : nullptr;
    const int64_t stride = y ? y_.row_axes().stride() / int64_t{sizeof(float)} : span.count;
    for (int64_t part = 0; part < std::max<int64_t>(count_, 1); part += kPartsAtOnce) {
      add_parts(frame, part, span, below, y ? y : sums, stride);
    }
    for (int64_t row = 0; !y && row < rows; ++row) {
      y_.write(frame, {span.row + row, span.first, span.count}, sums + row * stride);
    }
    if (!lse_out_ || span.first > 0) return;
    float* const lse = below.sums.data();
    simd_.unary(Unary::log, 1, lse, lse, rows);
    simd_.binary(Binary::add, lse, below.shifts.data(), lse, rows);
    lse_out_.write(frame, {0, span.row, rows}, lse);
  }

  const Simd& simd_;
  const Attention& math_;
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
