#include <cmath>

#include "drivers/host/kernels/lengths.h"
#include "drivers/host/kernels/rows/rows.h"

namespace keel::host {
namespace {

// Phase 0 finds each sequence's end and frequencies, and phase 1 fills the tables.
class DynamicNtk final : public Kernel {
 public:
  explicit DynamicNtk(const Node& node)
      : simd_(node.simd()),
        base_(node.attrs().real("base")),
        factor_(node.attrs().real("factor")),
        max_position_(static_cast<double>(node.attrs().integer("max_position"))),
        positions_(node.list("positions")),
        lengths_(node.list("seq_lens")),
        given_(node.matrix("inv_freq", 1)),
        cos_(node.matrix("cos", 1)),
        sin_(node.matrix("sin", 1)),
        grid_(cos_.rows(), cos_.columns(), Grid::kCostly),
        ends_(reserve<int64_t>(sequences())),
        frequencies_(reserve<float>(checked_product({sequences(), cos_.columns()}))) {}

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t phase) const override {
    return phase == 0 ? std::min<int64_t>(grid_.tiles(), 1) : grid_.tiles(phase - 1);
  }

  void run(const Frame& frame, Tile tile) const override {
    if (tile.phase == 0) {
      const auto prepare = [&](int64_t index, int64_t first, int64_t length) {
        this->prepare(frame, index, first, length);
      };
      return lengths_ ? for_each_sequence(frame, lengths_, "seq_lens", cos_.rows(), prepare)
                      : prepare(0, 0, cos_.rows());
    }
    const int64_t* const ends = ends_.in(frame);
    grid_.for_each_chunk(tile.index, [&](Span span) {
      Chunk<> angles;
      Chunk<> cosines;
      Chunk<> sines;
      const int64_t sequence = std::upper_bound(ends, ends + sequences(), span.row) - ends;
      simd_.affine({.scale = static_cast<float>(positions_.integer(frame, span.row))},
                   frequencies_.in(frame) + sequence * cos_.columns() + span.first, angles.data(), span.count);
      float* const cos = cos_.target(frame, span, cosines.data());
      float* const sin = sin_.target(frame, span, sines.data());
      simd_.sin_cos(angles.data(), sin, cos, span.count);
      cos_.write(frame, span, cos);
      sin_.write(frame, span, sin);
    });
  }

 private:
  [[nodiscard]] int64_t sequences() const { return lengths_ ? lengths_.rows() : 1; }

  void prepare(const Frame& frame, int64_t sequence, int64_t first, int64_t length) const {
    const int64_t pairs = cos_.columns();
    float* const frequencies = frequencies_.in(frame) + sequence * pairs;
    ends_.in(frame)[sequence] = first + length;
    if (given_) return given_.copy_out(frame, {given_.rows() == 1 ? 0 : sequence, 0, pairs}, frequencies);

    double reach = 0;
    for (int64_t token = first; max_position_ > 0 && token < first + length; ++token) {
      reach = std::max(reach, static_cast<double>(positions_.integer(frame, token)) + 1);
    }
    const auto half = static_cast<double>(pairs);
    double base = base_;
    if (reach > max_position_ && pairs > 1)
      base *= std::pow(factor_ * (reach / max_position_ - 1) + 1, half / (half - 1));
    for (int64_t i = 0; i < pairs; ++i)
      frequencies[i] = static_cast<float>(std::pow(base, -static_cast<double>(i) / half));
  }

  const Simd& simd_;
  double base_;
  double factor_;
  double max_position_;
  Matrix positions_;
  Matrix lengths_;
  Matrix given_;
  Matrix cos_;
  Matrix sin_;
  Grid grid_;
  Scratch<int64_t> ends_;
  Scratch<float> frequencies_;
};

}  // namespace

std::unique_ptr<Kernel> make_dynamic_ntk(const Node& node) { return std::make_unique<DynamicNtk>(node); }

}  // namespace keel::host
