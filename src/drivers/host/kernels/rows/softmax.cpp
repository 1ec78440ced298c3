#include <cmath>
#include <numeric>

#include "drivers/host/caches.h"
#include "drivers/host/kernels/rows/row_parts.h"
#include "drivers/host/kernels/rows/rows.h"
#include "drivers/host/simd/indexing.h"

namespace keel::host {
namespace {

Matrix rows_along_axis(const Node& node, const char* port) {
  const Operand operand = node[port];
  std::vector<int64_t> order(operand.rank());
  std::iota(order.begin(), order.end(), 0);
  const auto axis = order.begin() + resolve_axis(node.attrs().integer("axis"), operand.rank());
  std::rotate(axis, axis + 1, order.end());
  return {node.simd(), operand.viewed({permute(operand.layout, order)}), -1};
}

// In bytes.
int64_t step_along_axis(const Node& node, const char* port) {
  const Layout layout = node[port].layout;
  const int32_t axis = resolve_axis(node.attrs().integer("axis"), layout.type.rank);
  return element_count(layout.type) > 0 ? Axes(layout, axis, axis + 1).stride() : 0;
}

// Whether neighbouring rows share cache lines, as they do when the axis is not the last.
bool is_transposed(const Matrix& matrix) {
  return !matrix.has_dense_rows() && matrix.row_axes().stride() == dtype_size(matrix.dtype());
}

// Calls `body(rows before it, count)` for each evenly spaced run among some rows.
template <class Body>
void for_each_run(const Matrix& matrix, int64_t first, int64_t count, Body body) {
  for (int64_t done = 0; done < count;) {
    const int64_t run = std::min(count - done, matrix.row_axes().run(first + done));
    body(done, run);
    done += run;
  }
}

// Of a part of a long row.
struct Partial {
  float largest;
  float sum;  // Of exp(x − largest).
  // How to finish it, once the row's parts are combined.
  float shift;
  float correction;
  float scale;
};

class RowSoftmax final : public Kernel {
 public:
  explicit RowSoftmax(const Node& node)
      : simd_(node.simd()),
        reach_(reach_for(node, node["y"])),
        log_(node.attrs().integer("log") != 0),
        x_(rows_along_axis(node, "x")),
        y_(rows_along_axis(node, "y")),
        x_step_(step_along_axis(node, "x")),
        y_step_(step_along_axis(node, "y")),
        parts_(x_.columns() > 0 ? x_.rows() : 0, x_.columns(), 2, row_multiple()),
        values_(reserve<float>(parts_.tile_rows() * parts_.longest(), node.lanes())),
        unconverted_(
            reserve<uint16_t>(x_.dtype() == KEEL_F32 ? 0 : parts_.tile_rows() * parts_.longest(), node.lanes())),
        partials_(reserve<Partial>(parts_.count())) {}

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t phase) const override { return parts_.tiles(phase); }

  void run(const Frame& frame, Tile tile) const override {
    float* const spare = values_.in(frame, tile.lane);
    if (!parts_.are_cut()) return run_rows(frame, tile, spare);
    if (tile.phase == 1)
      return combine({partials_.in(frame) + tile.index * parts_.per_row(), static_cast<size_t>(parts_.per_row())});
    const Span span = parts_.part(tile.index);
    Partial& partial = partials_.in(frame)[tile.index];
    tile.phase == 0 ? start(frame, span, partial, spare) : finish(frame, span, partial, spare);
  }

 private:
  // The rows themselves, if they are f32 and lie end to end.
  static float* block_of(const Frame& frame, const Matrix& matrix, int64_t first, int64_t count) {
    const Axes& rows = matrix.row_axes();
    const bool adjoin = count == 1 || (rows.run(first) >= count && rows.stride() == matrix.columns() * 4);
    return adjoin ? matrix.direct(frame, {first, 0, matrix.columns()}) : nullptr;
  }

  // Transposed rows are taken whole cache lines at a time, as far as that keeps a tile short.
  [[nodiscard]] int64_t row_multiple() const {
    if (!is_transposed(x_) && !is_transposed(y_)) return 1;
    return x_.columns() <= 1024 ? 64 : x_.columns() <= 4096 ? 16 : 4;
  }

  void run_rows(const Frame& frame, Tile tile, float* spare) const {
    const auto [first, count] = parts_.rows_of(tile.index);
    const float* const x = block_of(frame, x_, first, count);
    float* const y = block_of(frame, y_, first, count);
    auto* const stored = x_.dtype() == KEEL_F32 ? reinterpret_cast<std::byte*>(spare)
                                                : reinterpret_cast<std::byte*>(unconverted_.in(frame, tile.lane));
    if (!x) read_rows(frame, first, count, stored, spare);
    const StreamFence fence(reach_);
    simd_.softmax(x ? x : spare, sink_for(y ? y : spare, spare, x, x ? reach_ : unstreamed(reach_)), spare, count,
                  x_.columns(), log_);
    if (!y) write_rows(frame, first, count, stored, spare);
  }

  // `stored` has room for the rows in the tensor's own type.
  void read_rows(const Frame& frame, int64_t first, int64_t count, std::byte* stored, float* values) const {
    const int64_t length = x_.columns();
    if (!is_transposed(x_)) {
      for (int64_t i = 0; i < count; ++i) x_.copy_out(frame, {first + i, 0, length}, values + i * length);
      return;
    }
    const int64_t size = dtype_size(x_.dtype());
    for_each_run(x_, first, count, [&](int64_t done, int64_t run) {
      indexing_of(simd_).copy({size, run, length, {size, x_step_}, {length * size, size}, unstreamed(reach_)},
                              x_.row(frame, first + done), stored + done * length * size);
    });
    if (x_.dtype() != KEEL_F32) simd_.widen(x_.dtype(), stored, values, count * length);
  }

  void write_rows(const Frame& frame, int64_t first, int64_t count, std::byte* stored, const float* values) const {
    const int64_t length = y_.columns();
    if (!is_transposed(y_)) {
      for (int64_t i = 0; i < count; ++i) y_.write(frame, {first + i, 0, length}, values + i * length);
      return;
    }
    const int64_t size = dtype_size(y_.dtype());
    if (y_.dtype() != KEEL_F32) simd_.narrow(y_.dtype(), values, stored, count * length);
    for_each_run(y_, first, count, [&](int64_t done, int64_t run) {
      indexing_of(simd_).copy({size, length, run, {size, length * size}, {y_step_, size}, reach_},
                              stored + done * length * size, y_.row(frame, first + done));
    });
  }

  // The exponentials wait in y if that can hold them unrounded. Otherwise `finish` computes them again.
  void start(const Frame& frame, Span span, Partial& partial, float* spare) const {
    const float* const x = x_.read(frame, span, spare);
    partial.largest = simd_.maximum(x, span.count);
    partial.sum = simd_.exp_sum(x, softmax_shift(partial.largest), log_ ? nullptr : y_.direct(frame, span), span.count);
  }

  static void combine(std::span<Partial> parts) {
    const float shift = softmax_shift(std::ranges::max(parts, {}, &Partial::largest).largest);
    const auto weight = [shift](const Partial& part) { return std::exp(static_cast<double>(part.largest) - shift); };
    double sum = 0;
    for (const Partial& part : parts) sum += part.sum * weight(part);
    if (sum == 0) sum = 1;  // Everything is masked, and stays so.
    const auto correction = static_cast<float>(std::log(sum));
    for (Partial& part : parts)
      part = {part.largest, part.sum, shift, correction, static_cast<float>(weight(part) / sum)};
  }

  void finish(const Frame& frame, Span span, const Partial& partial, float* spare) const {
    float* const y = y_.target(frame, span, spare);
    if (log_) {
      simd_.affine({.shift = partial.shift, .correction = partial.correction}, x_.read(frame, span, spare), y,
                   span.count);
    } else {
      if (y == spare) simd_.exp_sum(x_.read(frame, span, spare), softmax_shift(partial.largest), y, span.count);
      simd_.affine({.scale = partial.scale}, y, y, span.count);
    }
    y_.write(frame, span, y);
  }

  const Simd& simd_;
  Reach reach_;
  bool log_;
  Matrix x_;
  Matrix y_;
  int64_t x_step_;
  int64_t y_step_;
  RowParts parts_;
  Scratch<float> values_;
  Scratch<uint16_t> unconverted_;
  Scratch<Partial> partials_;
};

}  // namespace

std::unique_ptr<Kernel> make_softmax(const Node& node) { return std::make_unique<RowSoftmax>(node); }

}  // namespace keel::host
