// How softmax and the norms, which need all of a row before they can write any of it, share out their work.
#pragma once

#include "drivers/host/matrix.h"

namespace keel::host {

// Short rows take one phase, with several to a tile. Long ones are cut into parts of a fixed length: even phases make a
// pass over every part, and each odd phase combines what the pass before found in each row.
class RowParts {
 public:
  static constexpr int64_t kLongest = 16384;

  RowParts(int64_t rows, int64_t columns, int64_t passes, int64_t row_multiple = 1)
      : rows_(rows),
        columns_(columns),
        per_row_(std::max<int64_t>(divide_up(columns_, kLongest), 1)),
        tile_rows_(are_cut() ? 1 : round_up(balanced_step(rows, kLongest / (columns_ + kRowOverhead)), row_multiple)),
        phases_(are_cut() ? 2 * passes - 1 : 1) {}

  [[nodiscard]] bool are_cut() const { return per_row_ > 1; }
  [[nodiscard]] int64_t per_row() const { return per_row_; }
  // Of all rows, if they are cut.
  [[nodiscard]] int64_t count() const { return are_cut() ? rows_ * per_row_ : 0; }
  // The most elements of one row, and the most rows, in a tile.
  [[nodiscard]] int64_t longest() const { return rows_ > 0 ? std::min(columns_, kLongest) : 0; }
  [[nodiscard]] int64_t tile_rows() const { return std::min(tile_rows_, rows_); }

  [[nodiscard]] int64_t tiles(int64_t phase) const {
    if (phase >= phases_) return Kernel::kNoMorePhases;
    if (!are_cut()) return divide_up(rows_, tile_rows_);
    return phase % 2 == 0 ? count() : rows_;
  }
  [[nodiscard]] Span part(int64_t index) const {
    const int64_t first = index % per_row_ * kLongest;
    return {index / per_row_, first, std::min(kLongest, columns_ - first)};
  }
  // The first row of a tile of short rows, and how many it has.
  [[nodiscard]] std::pair<int64_t, int64_t> rows_of(int64_t tile) const {
    return {tile * tile_rows_, std::min(tile_rows_, rows_ - tile * tile_rows_)};
  }

 private:
  static constexpr int64_t kRowOverhead = 32;  // What starting a row costs, in elements.

  int64_t rows_;
  int64_t columns_;
  int64_t per_row_;
  int64_t tile_rows_;
  int64_t phases_;
};

}  // namespace keel::host
