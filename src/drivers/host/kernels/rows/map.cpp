#include "drivers/host/kernels/rows/map.h"

#include <utility>

#include "drivers/host/caches.h"
#include "drivers/host/kernels/rows/casts.h"

namespace keel::host {
namespace {

constexpr size_t kMostOperands = 3;
constexpr int64_t kShortestRow = 64;  // Shorter rows are cheaper to copy together than to visit one by one.

using Spare = Chunk<std::byte[8]>;

// The first axis from which on every tensor is dense, so that rows are used where they lie. Failing that, 0.
int32_t first_dense_axis(const Simd& simd, const Operand& y, std::span<const MapOperand> operands) {
  for (int32_t split = 0; split < y.rank() && product(dims(y.layout.type).subspan(split)) >= kShortestRow; ++split) {
    const auto is_dense = [&](const Operand& tensor) {
      return !tensor || Matrix(simd, tensor, split).has_dense_rows();
    };
    if (is_dense(y) && std::ranges::all_of(operands, is_dense, &MapOperand::tensor)) return split;
  }
  return 0;
}

// A tensor whose elements the function sees as `dtype`.
struct Side {
  // The elements themselves, if they are dense and aligned.
  [[nodiscard]] std::byte* stored(const Frame& frame, Span span) const {
    if (!matrix.has_dense_rows()) return nullptr;
    const int64_t size = dtype_size(matrix.dtype());
    std::byte* const first = matrix.row(frame, span.row) + span.first * size;
    return (reinterpret_cast<uintptr_t>(first) & (size - 1)) == 0 ? first : nullptr;
  }
  [[nodiscard]] bool converts() const { return matrix.dtype() != dtype; }
  [[nodiscard]] std::byte* direct(const Frame& frame, Span span) const {
    return converts() ? nullptr : stored(frame, span);
  }

  Matrix matrix;
  keel_dtype dtype = KEEL_DTYPE_NONE;
  Cast cast;
  std::vector<std::byte> repeated;  // A chunk of the scalar.
};

class MapKernel final : public Kernel {
 public:
  MapKernel(const Node& node, Map map) : function_(std::move(map.function)), reach_(reach_for(node, node.output(0))) {
    const Simd& simd = node.simd();
    const Operand y = node.output(0);
    for (MapOperand& operand : map.operands) operand.tensor = operand.tensor.stretched(dims(y.layout.type));
    const int32_t split = first_dense_axis(simd, y, map.operands);
    y_ = {{simd, y, split}, map.result, {simd, map.result, y.layout.type.dtype}};
    grid_ = Grid(y_.matrix.rows(), y_.matrix.columns(), map.tile_elements);
    for (const MapOperand& operand : map.operands) {
      Side& side = operands_.emplace_back(Side{{simd, operand.tensor, split}, operand.dtype});
      if (operand.tensor) {
        side.cast = {simd, side.matrix.dtype(), side.dtype};
      } else {
        const std::vector<double> scalars(std::clamp<int64_t>(y_.matrix.columns(), 1, kChunk), operand.scalar);
        side.repeated.resize(scalars.size() * dtype_size(side.dtype));
        Cast(simd, KEEL_F64, side.dtype).convert(scalars.data(), side.repeated.data(), std::ssize(scalars));
      }
    }
  }

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t phase) const override { return grid_.tiles(phase); }

  void run(const Frame& frame, Tile tile) const override {
    const StreamFence fence(reach_);
    grid_.for_each_span(tile.index, [&](Span span) {
      const void* from[kMostOperands];
      void* const to = y_.direct(frame, span);
      bool in_place = to != nullptr;
      for (size_t i = 0; in_place && i < operands_.size(); ++i) {
        from[i] = operands_[i].direct(frame, span);
        in_place = from[i] != nullptr;
      }
      if (in_place) return function_(from, sink(from, to), span.count);
      for_each_chunk(span, [&](Span part) { run_through_copies(frame, part); });
    });
  }

 private:
  [[nodiscard]] Sink<void> sink(Sources from, void* to) const {
    return {to, std::find(from, from + operands_.size(), to) != from + operands_.size() ? unstreamed(reach_) : reach_};
  }

  void run_through_copies(const Frame& frame, Span span) const {
    Spare spares[kMostOperands + 1];
    const void* from[kMostOperands];
    for (size_t i = 0; i < operands_.size(); ++i) from[i] = read(frame, operands_[i], span, spares[i].data());
    void* const stored = y_.stored(frame, span);
    void* result = stored && !y_.converts() ? stored : spares[kMostOperands].data();
    function_(from, result == stored ? sink(from, result) : result, span.count);
    if (y_.converts()) {
      void* const converted = stored ? stored : spares[0].data();
      y_.cast.convert(std::exchange(result, converted), {converted, stored ? unstreamed(reach_) : Reach::near},
                      span.count);
    }
    if (!stored) y_.matrix.write_bytes(frame, span, result);
  }

  static const void* read(const Frame& frame, const Side& side, Span span, void* spare) {
    if (!side.matrix) return side.repeated.data();
    Spare unconverted;
    const void* elements = side.stored(frame, span);
    if (!elements) {
      void* const copy = side.converts() ? unconverted.data() : spare;
      const void* const dense = side.matrix.read_bytes(frame, span, copy);
      if (dense != copy) std::memcpy(copy, dense, span.count * dtype_size(side.matrix.dtype()));
      elements = copy;
    }
    if (!side.converts()) return elements;
    side.cast.convert(elements, spare, span.count);
    return spare;
  }

  std::function<void(Sources, Sink<void>, int64_t)> function_;
  Reach reach_;
  std::vector<Side> operands_;
  Side y_;
  Grid grid_;
};

}  // namespace

std::unique_ptr<Kernel> make_map(const Node& node, Map map) {
  return std::make_unique<MapKernel>(node, std::move(map));
}

}  // namespace keel::host
