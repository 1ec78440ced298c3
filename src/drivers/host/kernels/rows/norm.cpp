#include <cmath>

#include "drivers/host/caches.h"
#include "drivers/host/kernels/rows/row_parts.h"
#include "drivers/host/kernels/rows/rows.h"
#include "drivers/host/simd/quantized.h"

namespace keel::host {
namespace {

struct NormKind {
  bool centred;
  int32_t axis;
  float residual_scale;
  float weight_offset;
};

// Of some of a row. Without centring, the mean is taken to be 0.
struct Statistics {
  void merge(const Statistics& next) {
    const double gap = next.mean - mean;
    const double share = next.count / (count + next.count);
    squares += next.squares + gap * gap * count * share;
    mean += gap * share;
    count += next.count;
  }

  double count;
  double mean;
  double squares;  // About the mean.
};

// Only the last pass writes, and it has all of `s` first, so the outputs may be the inputs.
class Norm final : public Kernel {
 public:
  Norm(const Node& node, NormKind kind)
      : simd_(node.simd()),
        quantized_(quantized_of(simd_)),
        kind_(kind),
        reach_(reach_for(node, node["y"])),
        epsilon_(node.attrs().real("epsilon")),
        is_dynamic_(node.attrs().text("quant") == "dynamic"),
        x_(node.matrix("x", kind.axis)),
        weight_(node.matrix("weight", 0)),
        bias_(node.matrix("bias", 0)),
        residual_(node.matrix("residual", kind.axis)),
        out_scale_(simd_, node["out_scale"].stretched(dims(node["x"].layout.type)), kind.axis),
        out_zero_(simd_, node["out_zero"].stretched(dims(node["x"].layout.type)), kind.axis),
        y_(node.matrix("y", kind.axis)),
        sum_(node.matrix("sum", kind.axis)),
        scale_(node.list("scale")),
        parts_(x_.columns() > 0 || scale_ ? x_.rows() : 0, x_.columns(), is_dynamic_ ? 3 : 2),
        group_(std::clamp<int64_t>(3 * kChunk / (x_.columns() + 1), 1, kLargestGroup)),
        values_(reserve<float>(group_ * parts_.longest(), node.lanes())),
        weights_(reserve<float>(parts_.longest(), node.lanes())),
        biases_(reserve<float>(parts_.longest(), node.lanes())),
        statistics_(reserve<Statistics>(parts_.count())),
        bounds_(reserve<Bounds>(parts_.count())) {}

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t phase) const override { return parts_.tiles(phase); }

  void run(const Frame& frame, Tile tile) const override {
    const StreamFence fence(reach_);
    if (parts_.are_cut()) return tile.phase % 2 == 0 ? run_part(frame, tile) : combine_parts(frame, tile);
    const auto [first, count] = parts_.rows_of(tile.index);
    const Affine channels = channel_terms(frame, parts_.part(0), tile.lane);
    for (int64_t done = 0; done < count; done += group_) {
      run_group(frame, first + done, std::min(group_, count - done), channels, values_.in(frame, tile.lane));
    }
  }

 private:
  static constexpr int64_t kLargestGroup = 4;

  // Short rows go through each pass together, so that one's divisions and root overlap with the next's sums.
  void run_group(const Frame& frame, int64_t first, int64_t count, const Affine& channels, float* spares) const {
    const int64_t length = x_.columns();
    const float* sums[kLargestGroup];
    Statistics statistics[kLargestGroup];
    float scales[kLargestGroup];
    for (int64_t i = 0; i < count; ++i) {
      sums[i] = summed_and_stored(frame, {first + i, 0, length}, spares + i * length);
      statistics[i] = statistics_of(sums[i], length);
      scales[i] = scale_of(statistics[i]);
    }
    Affine terms = channels;
    for (int64_t i = 0; i < count; ++i) {
      const Span row{first + i, 0, length};
      set_row_terms(statistics[i].mean, scales[i], terms);
      terms.ahead = x_.has_dense_rows() && row.row + count < x_.rows() ? x_.row(frame, row.row + count) : nullptr;
      if (dtype_size(y_.dtype()) == 2 && y_.has_dense_rows() && length > 0) {
        simd_.affine_to_16(terms, sums[i], y_.dtype(), {y_.row(frame, row.row), unstreamed(reach_)}, length);
        continue;
      }
      float* const spare = spares + i * length;
      float* const y = y_.target(frame, row, spare);
      simd_.affine(terms, sums[i], sink_for(y, spare, sums[i], reach_), length);
      write(frame, row, y, is_dynamic_ ? bounds_of(y, length) : Bounds{});
    }
  }

  // A row's result replaces that of its first part.
  void combine_parts(const Frame& frame, Tile tile) const {
    const int64_t first = tile.index * parts_.per_row();
    if (tile.phase == 1) {
      Statistics* const parts = statistics_.in(frame) + first;
      for (int64_t part = 1; part < parts_.per_row(); ++part) parts[0].merge(parts[part]);
    } else {
      Bounds* const parts = bounds_.in(frame) + first;
      parts[0] = bounds_of(reinterpret_cast<const float*>(parts), 2 * parts_.per_row());
    }
  }

  void run_part(const Frame& frame, Tile tile) const {
    float* const spare = values_.in(frame, tile.lane);
    const Span span = parts_.part(tile.index);
    if (tile.phase == 0) {
      statistics_.in(frame)[tile.index] = statistics_of(summed(frame, span, spare), span.count);
      return;
    }
    const int64_t first = span.row * parts_.per_row();
    Affine terms = channel_terms(frame, span, tile.lane);
    const Statistics& row = statistics_.in(frame)[first];
    set_row_terms(row.mean, scale_of(row), terms);
    if (is_dynamic_ && tile.phase == 2) {
      simd_.affine(terms, summed(frame, span, spare), spare, span.count);
      bounds_.in(frame)[tile.index] = bounds_of(spare, span.count);
      return;
    }
    float* const y = y_.target(frame, span, spare);
    simd_.affine(terms, summed_and_stored(frame, span, spare), y, span.count);
    write(frame, span, y, is_dynamic_ ? bounds_.in(frame)[first] : Bounds{});
  }

  // x + residual_scale·residual, rounded to the type of x.
  const float* summed(const Frame& frame, Span span, float* to) const {
    if (!residual_) return x_.read(frame, span, to);
    for_each_chunk(span, [&](Span part) {
      Chunk<> first;
      Chunk<> second;
      float* const s = to + (part.first - span.first);
      simd_.blend(x_.read(frame, part, first.data()), 1, residual_.read(frame, part, second.data()),
                  kind_.residual_scale, {s, unstreamed(reach_)}, part.count);
      if (x_.dtype() == KEEL_F32) return;
      auto* const rounded = reinterpret_cast<std::byte*>(first.data());
      simd_.narrow(x_.dtype(), s, rounded, part.count);
      simd_.widen(x_.dtype(), rounded, s, part.count);
    });
    return to;
  }

  const float* summed_and_stored(const Frame& frame, Span span, float* spare) const {
    const float* const s = summed(frame, span, sum_.target(frame, span, spare));
    if (sum_) sum_.write(frame, span, s);
    return s;
  }

  // The sums of s − shift and of its square.
  [[nodiscard]] std::pair<double, double> sums(const float* s, int64_t count, float shift) const {
    std::pair<double, double> totals;
    for_each_chunk({0, 0, count}, [&](Span span) {
      const Moments part = simd_.moments(s + span.first, shift, span.count);
      totals.first += part.sum;
      totals.second += part.squares;
    });
    return totals;
  }

  // Where the mean is large beside the spread, a second pass around it keeps that accurate.
  [[nodiscard]] Statistics statistics_of(const float* s, int64_t count) const {
    const auto size = static_cast<double>(count);
    const auto [rough_sum, plain_squares] = sums(s, count, 0);
    if (!kind_.centred) return {size, 0, plain_squares};
    const double rough_mean = rough_sum / size;
    if (8 * rough_sum * rough_mean <= plain_squares && std::isfinite(plain_squares)) {
      return {size, rough_mean, plain_squares - rough_sum * rough_mean};
    }
    const auto shift = static_cast<float>(rough_mean);
    const auto [sum, squares] = sums(s, count, shift);
    return {size, shift + sum / size, std::max(squares - sum * sum / size, 0.0)};
  }

  [[nodiscard]] Affine channel_terms(const Frame& frame, Span span, int32_t lane) const {
    span.row = 0;
    return {.weight_offset = kind_.weight_offset,
            .weight = weight_ ? weight_.read(frame, span, weights_.in(frame, lane)) : nullptr,
            .bias = bias_ ? bias_.read(frame, span, biases_.in(frame, lane)) : nullptr};
  }

  [[nodiscard]] float scale_of(const Statistics& row) const {
    return static_cast<float>(1 / std::sqrt(row.squares / row.count + epsilon_));
  }

  static void set_row_terms(double mean, float scale, Affine& terms) {
    terms.shift = static_cast<float>(mean);
    terms.correction = static_cast<float>(mean - terms.shift);
    terms.scale = scale;
  }

  [[nodiscard]] Bounds bounds_of(const float* values, int64_t count) const {
    Bounds bounds{};
    quantized_.bounds(values, count, 1, &bounds);
    return bounds;
  }

  // `bounds` are those of the whole row, for a dynamic scale.
  void write(const Frame& frame, Span span, const float* y, Bounds bounds) const {
    if (y_.dtype() != KEEL_I8) return y_.write(frame, span, y);
    const float dynamic = Quantized::scale_for(bounds);
    if (scale_ && span.first == 0) scale_.write(frame, {span.row, 0, 1}, &dynamic);
    for_each_chunk(span, [&](Span part) {
      Chunk<> scales;
      Chunk<> zeros;
      Chunk<int8_t> codes;
      Coding coding{&dynamic};
      if (out_scale_) coding = {.scales = out_scale_.read(frame, part, scales.data()), .run = 1};
      if (out_zero_) {
        const std::byte* const given = out_zero_.read_bytes(frame, part, codes.data());
        quantized_.widen(reinterpret_cast<const int8_t*>(given), zeros.data(), part.count);
        coding.zeros = zeros.data();
      }
      quantized_.quantize(coding, y + (part.first - span.first), codes.data(), part.count);
      y_.write_bytes(frame, part, codes.data());
    });
  }

  const Simd& simd_;
  const Quantized& quantized_;
  NormKind kind_;
  Reach reach_;
  double epsilon_;
  bool is_dynamic_;
  Matrix x_;
  Matrix weight_;
  Matrix bias_;
  Matrix residual_;
  Matrix out_scale_;
  Matrix out_zero_;
  Matrix y_;
  Matrix sum_;
  Matrix scale_;
  RowParts parts_;
  int64_t group_;
  Scratch<float> values_;
  Scratch<float> weights_;
  Scratch<float> biases_;
  Scratch<Statistics> statistics_;
  Scratch<Bounds> bounds_;
};

}  // namespace

std::unique_ptr<Kernel> make_layer_norm(const Node& node) {
  const int32_t axis = resolve_axis(node.attrs().integer("axis"), node["x"].rank());
  return std::make_unique<Norm>(node, NormKind{true, axis, node.real("residual_scale"), 0});
}

std::unique_ptr<Kernel> make_rms_norm(const Node& node) {
  return std::make_unique<Norm>(node, NormKind{false, -1, 1, node.real("weight_offset")});
}

}  // namespace keel::host
