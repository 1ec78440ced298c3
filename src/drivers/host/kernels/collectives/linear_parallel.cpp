// The rows are cut into bands. While one band travels the next is multiplied, so a rank waits only for a peer that is
// more than a band behind.
#include "base/collective.h"
#include "drivers/host/kernels/collectives/collectives.h"
#include "drivers/host/kernels/collectives/stages.h"
#include "drivers/host/kernels/products/products.h"

namespace keel::host {
namespace {

// Each band reads all of the weights again, which fewer rows than this would not repay.
constexpr int64_t kLeastBandRows = 96;
constexpr int64_t kMostBands = 16;
constexpr int64_t kLinearPhases = 2;

// y = sums + bias + residual
class AddToSums final : public Kernel {
 public:
  AddToSums(const Simd& simd, const Operand& sums, const Operand& bias, const Operand& residual, const Operand& y)
      : simd_(simd),
        sums_(simd, sums, -1),
        bias_(simd, bias, -1),
        residual_(simd, residual, -1),
        y_(simd, y, -1),
        grid_(y_.rows(), y_.columns(), Grid::kCheap) {}

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t phase) const override { return grid_.tiles(phase); }
  void run(const Frame& frame, Tile tile) const override {
    grid_.for_each_chunk(tile.index, [&](Span span) {
      Chunk spare;
      float* const sums = sums_.direct(frame, span);
      const auto add = [&](const float* term) { simd_.binary(Binary::add, sums, term, sums, span.count); };
      if (bias_) add(bias_.read(frame, {0, span.first, span.count}, spare.data()));
      if (residual_) add(residual_.read(frame, span, spare.data()));
      y_.write(frame, span, sums);
    });
  }

 private:
  const Simd& simd_;
  Matrix sums_;
  Matrix bias_;
  Matrix residual_;
  Matrix y_;
  Grid grid_;
};

// Entries of the first axis.
struct RowBand {
  int64_t first;
  int64_t count;
};

class Builder {
 public:
  explicit Builder(const Node& node)
      : node_(node),
        own_(node.group().rank),
        ranks_(node.group().ranks),
        y_(node["y"]),
        stages_(std::make_unique<Stages>(node)) {}

  std::unique_ptr<Kernel> build() && {
    const std::string_view mode = node_.attrs().text("mode");
    description_ = describe_linear_parallel(node_.attrs(), node_["x"].layout.type, y_.layout.type);
    mode == "all_gather" ? gather() : reduce(mode == "reduce_scatter" ? ranks_ : 1);
    stages_->seal();
    return std::move(stages_);
  }

 private:
  // A tensor with one axis has one row, and so one band.
  [[nodiscard]] Operand rows(const Operand& tensor, RowBand band) const {
    return y_.rank() < 2 ? tensor : sliced(tensor, 0, band.first, band.count);
  }
  [[nodiscard]] int64_t rows_in(int64_t entries) const {
    return y_.rank() < 2 ? 1 : entries * product(dims(y_.layout.type).subspan(1, y_.rank() - 2));
  }

  // The ranks all cut alike, since this depends on the result's shape alone.
  [[nodiscard]] std::vector<RowBand> cut(int64_t entries) const {
    const int64_t most = ranks_ == 1 ? 1 : std::clamp<int64_t>(entries, 1, kMostBands);
    std::vector<RowBand> bands(std::clamp<int64_t>(rows_in(entries) / kLeastBandRows, 1, most));
    for (int64_t index = 0, count = std::ssize(bands); index < count; ++index) {
      const int64_t first = entries * index / count;
      bands[index] = {first, entries * (index + 1) / count - first};
    }
    return bands;
  }

  void add_product(const Operand& x, RowBand band, const Operand& y, const Operand& bias, const Operand& residual) {
    Operand scale = node_["x_scale"];
    if (scale && scale.rank() >= std::max(x.rank() - 1, 1) && scale.size(0) > 1) scale = rows(scale, band);
    const ProjectionNodes product{node_.with("x", rows(x, band))
                                      .with("x_scale", scale)
                                      .with("bias", bias)
                                      .with("residual", residual)
                                      .with("y", y)};
    stages_->add(make_linear({&product, 1}), kLinearPhases);
  }

  // x has `parts` times the entries of y.
  void reduce(int64_t parts) {
    const int64_t entries = y_.rank() < 2 ? 1 : y_.size(0);
    const std::vector<RowBand> bands = cut(entries);
    Type type = y_.layout.type;
    type.dtype = KEEL_F32;
    const auto reserve = [&](int64_t count) {
      if (type.rank >= 2) type.shape[0] = count;
      return stages_->reserve_staging(type);
    };
    // One band is computed and finished while another travels.
    std::vector<Operand> products;
    std::vector<Operand> sums;
    for (size_t i = 0; i < std::min<size_t>(bands.size(), 2); ++i) {
      products.push_back(reserve(parts * divide_up(entries, std::ssize(bands))));
      sums.push_back(reserve(divide_up(entries, std::ssize(bands))));
    }
    const auto add_finish = [&](size_t index) {
      const RowBand band = bands[index];
      stages_->add(std::make_unique<AddToSums>(node_.simd(), rows(sums[index % 2], {0, band.count}), node_["bias"],
                                               rows(node_["residual"], band), rows(y_, band)),
                   1);
    };

    for (size_t index = 0; index < bands.size(); ++index) {
      const RowBand band = bands[index];
      const Operand& partial = products[index % 2];
      // With one band, the parts are neighbours in x too.
      const int64_t run = bands.size() == 1 ? parts * band.count : band.count;
      for (int64_t part = 0; part < (bands.size() == 1 ? 1 : parts); ++part) {
        add_product(node_["x"], {part * entries + band.first, run}, rows(partial, {part * run, run}), {}, {});
      }
      if (index > 0) stages_->add_finish();
      const keel_collective collective{.description = description_.c_str(),
                                       .pattern = parts > 1 ? KEEL_PATTERN_REDUCE_SCATTER : KEEL_PATTERN_ALL_REDUCE,
                                       .dtype = KEEL_F32,
                                       .count = rows_in(band.count) * y_.size(-1)};
      if (bands.size() == 1) {
        stages_->add_exchange(collective, partial, sums[0]);
      } else {
        stages_->add_start(collective, partial, sums[index % 2]);
      }
      if (index > 0) add_finish(index - 1);
    }
    if (bands.size() > 1) stages_->add_finish();
    add_finish(bands.size() - 1);
  }

  // A rank multiplies its own rows while the others' come.
  void gather() {
    const Operand x = stages_->add_packing(node_["x"]);
    const int64_t entries = x.size(0);
    const Operand wanted = node_["gathered"];
    Type type = x.layout.type;
    type.shape[0] *= ranks_;
    const Operand all = wanted ? stages_->packed_place(wanted) : stages_->reserve_staging(type);
    const keel_collective collective{.description = description_.c_str(),
                                     .pattern = KEEL_PATTERN_ALL_GATHER,
                                     .dtype = type.dtype,
                                     .count = element_count(x.layout.type)};
    const auto multiply = [&](const Operand& source, RowBand band) {
      if (band.count > 0) add_product(source, band, rows(y_, band), node_["bias"], rows(node_["residual"], band));
    };
    if (rows_in(entries) < kLeastBandRows) {
      stages_->add_exchange(collective, x, all);
      multiply(all, {0, ranks_ * entries});
    } else {
      stages_->add_start(collective, x, all);
      // Seen from here, x is this rank's band of all the rows.
      multiply(x.viewed({all.layout, -own_ * dense_bytes(x.layout.type)}), {own_ * entries, entries});
      stages_->add_finish();
      multiply(all, {0, own_ * entries});
      multiply(all, {(own_ + 1) * entries, (ranks_ - own_ - 1) * entries});
    }
    if (wanted) stages_->add_unpacking(all, wanted);
  }

  const Node& node_;
  int64_t own_;
  int64_t ranks_;
  Operand y_;
  std::unique_ptr<Stages> stages_;
  std::string description_;
};

}  // namespace

std::unique_ptr<Kernel> make_linear_parallel(const Node& node) { return Builder(node).build(); }

}  // namespace keel::host
